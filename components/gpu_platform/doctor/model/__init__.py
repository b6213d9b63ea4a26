"""A snapshot, understood: GPU nodes, the pods that serve them, and how far each node has come."""
