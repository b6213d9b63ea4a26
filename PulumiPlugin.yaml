# This folder is also a Pulumi package: `pulumi package add` runs __main__.py as its provider.
runtime:
  name: python
  options:
    toolchain: pip
    virtualenv: .venv
