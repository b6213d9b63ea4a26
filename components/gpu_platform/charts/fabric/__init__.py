"""The network between GPU nodes: EFA, InfiniBand or RoCE."""
