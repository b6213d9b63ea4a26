# Fails when a cluster is not what its stack says. It only reports. docs/how-to/pull-requests.md has the setup.
name: Drift

on:
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  drift:
    if: vars.STACKS != '' && vars.AWS_PREVIEW_ROLE != ''
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: read
      id-token: write
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(vars.STACKS || '[{"stack":"dev"}]') }}
    env:
      STACK: ${{ matrix.stack }}
      PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/connect
        with:
          role: ${{ vars.AWS_PREVIEW_ROLE }}
          region: ${{ vars.AWS_REGION }}
          eks: ${{ matrix.eks }}
          context: ${{ matrix.context || matrix.stack }}
          kubeconfig: ${{ secrets.KUBECONFIG_TEXT }}
      - name: Compare the cluster with the stack
        # Indented, the cluster's text is a code block in the summary, and no command in the log.
        run: gpu-platform drift --stack "$STACK" | sed 's/^/    | /' | tee -a "$GITHUB_STEP_SUMMARY"
