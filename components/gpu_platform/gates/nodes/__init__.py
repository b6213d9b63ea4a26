"""What `up` does to nodes: their pools' labels, the stages of a rollout, and emptying them for a MIG change.

Each look decides afresh from the nodes' own labels, so a killed `up` leaves nothing that the next cannot take up.
"""
