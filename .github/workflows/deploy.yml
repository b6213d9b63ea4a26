# Brings each stack up to the main branch. docs/how-to/pull-requests.md has the setup.
name: Deploy

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions: {}

# One run at a time, and never cancelled: an `up` that is killed leaves a Helm release pending.
concurrency:
  group: deploy
  cancel-in-progress: false

jobs:
  up:
    if: vars.STACKS != '' && vars.AWS_DEPLOY_ROLE != '' && github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    environment: ${{ matrix.stack }}
    permissions:
      contents: read
      id-token: write
    strategy:
      max-parallel: 1 # So that a stack that fails stops those after it.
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
          role: ${{ vars.AWS_DEPLOY_ROLE }}
          seconds: ${{ vars.AWS_DEPLOY_SECONDS || '3600' }}
          region: ${{ vars.AWS_REGION }}
          eks: ${{ matrix.eks }}
          context: ${{ matrix.context || matrix.stack }}
          kubeconfig: ${{ secrets.KUBECONFIG_TEXT }}
      - run: gpu-platform check --stack "$STACK"
      - run: pulumi up --yes --skip-preview --non-interactive --stack "$STACK"
