name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/gpu-sandbox
          key: sandbox-tools-${{ hashFiles('sandbox/gpu_sandbox/tools/**') }}
      - run: .ci/run

  # The same tests on the vendors' charts and Pulumi's current provider. A chart that is missing fails here.
  real-charts:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    env:
      REQUIRE_CHARTS: "1"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make install charts
      - name: Refuse a provider built from source
        run: .venv/bin/gpu-sandbox tools 2>&1 | tee /dev/stderr | grep "with Pulumi's own providers"
      - run: make test test-slow CHARTS="$(.venv/bin/gpu-sandbox charts)"
