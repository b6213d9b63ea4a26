"""The edge: ingress and certificates."""
