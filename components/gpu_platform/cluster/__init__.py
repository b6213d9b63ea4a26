"""Reading a cluster.

The API: `kubeconfig` -> `login`, `connection` -> `transport` -> `client`.
Snapshots, as plain data: `collect` reads and redacts one, and `archive` saves and opens it.
`objects` and `gpus` read the objects in one. `records` reads Helm's.
"""
