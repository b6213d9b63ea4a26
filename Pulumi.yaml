name: gpu-platform
description: Turns a Kubernetes cluster into a working GPU platform
runtime:
  name: python
  options:
    toolchain: pip
    virtualenv: .venv
