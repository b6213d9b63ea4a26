"""The real half of the sandbox: a Kubernetes control plane, its client, and the nodes it is told about."""
