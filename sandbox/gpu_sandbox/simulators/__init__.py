"""The simulated half of the sandbox: kubelets, and the programs that would run in their pods.

A simulator knows only what is in the cluster and in a node's hardware, so a wrong value fails here as it would there.
"""
