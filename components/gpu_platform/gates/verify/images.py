"""The images that `verify` runs. This module imports nothing, so that anything may list them."""

VECTOR_ADD = "nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda11.7.1"
"""The RKE2 guide's test."""

DEVICE_LIST = "docker.io/library/debian:bookworm-slim"
"""For Mokka, which mounts `nvidia-smi` into the container. It only needs a recent glibc."""
