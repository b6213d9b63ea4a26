name: Connect
description: Installs Pulumi and the project, signs in to AWS through OIDC, and sets up the stack's kubeconfig.
inputs:
  role:
    description: The IAM role to assume.
    required: true
  region:
    description: The region of the state bucket and the cluster.
    required: true
  eks:
    description: The name of the stack's EKS cluster, if it is one.
  context:
    description: The stack's `kubernetes:context`.
    required: true
  kubeconfig:
    description: The text of a kubeconfig, for a cluster that is not EKS.
  seconds:
    description: How long the role's credentials last. The role's maximum session must allow it.
    default: "3600"
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      with:
        python-version: "3.12"
    # Before signing in, so that no package's install script sees the role's credentials.
    - name: Install the project
      shell: bash
      run: |
        python -m venv .venv
        .venv/bin/pip install --quiet -r requirements.txt
        echo "$PWD/.venv/bin" >> "$GITHUB_PATH"
    - uses: pulumi/actions@v7
    - uses: aws-actions/configure-aws-credentials@v5
      with:
        role-to-assume: ${{ inputs.role }}
        aws-region: ${{ inputs.region }}
        role-duration-seconds: ${{ inputs.seconds }}
    - name: Write the kubeconfig
      if: inputs.eks != '' || inputs.kubeconfig != ''
      shell: bash
      env:
        EKS: ${{ inputs.eks }}
        CONTEXT: ${{ inputs.context }}
        TEXT: ${{ inputs.kubeconfig }}
      run: |
        umask 077
        export KUBECONFIG="$RUNNER_TEMP/kubeconfig"
        if [ -n "$EKS" ]; then
          aws eks update-kubeconfig --name "$EKS" --alias "$CONTEXT"
        else
          printf '%s\n' "$TEXT" > "$KUBECONFIG"
        fi
        echo "KUBECONFIG=$KUBECONFIG" >> "$GITHUB_ENV"
