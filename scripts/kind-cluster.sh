#!/usr/bin/env bash
# Makes the kind cluster that the dev stack runs on: containerd resolves GPUs through CDI, whose specs Mokka writes.
# Usage: scripts/kind-cluster.sh [NAME] [WORKERS]. It needs Docker, kind and the internet.
set -euo pipefail

name=${1:-gpu-platform}
workers=${2:-0}

fail() {
  echo "$1" >&2
  exit 2
}

[[ $workers =~ ^[0-9]+$ ]] || fail "WORKERS must be a number, not '$workers'."
for program in docker kind; do
  command -v "$program" >/dev/null || fail "$program is not on PATH. Install it, or try the sandbox with 'make up'."
done

if ! grep -Fxq -- "$name" <<<"$(kind get clusters)"; then
  {
    printf 'kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\nnodes:\n- role: control-plane\n'
    for ((count = 0; count < workers; count++)); do echo '- role: worker'; done
  } | kind create cluster --name "$name" --config -
fi

for node in $(kind get nodes --name "$name"); do
  echo "Enabling CDI on $node"
  docker exec --interactive --env DEBIAN_FRONTEND=noninteractive "$node" bash -euo pipefail <<'NODE'
{
  site=https://nvidia.github.io/libnvidia-container
  key=/etc/apt/keyrings/nvidia-container-toolkit.asc
  mkdir -p /etc/apt/keyrings
  curl --fail --silent --show-error --location --output "$key" "$site/gpgkey"
  echo "deb [signed-by=$key] $site/stable/deb/$(dpkg --print-architecture) /" >/etc/apt/sources.list.d/nvidia.list
  apt-get update --quiet
  apt-get install --quiet --yes nvidia-container-toolkit
  nvidia-ctk runtime configure --runtime=containerd --cdi.enabled --set-as-default
  nvidia-ctk config --in-place --set nvidia-container-runtime.mode=cdi
  systemctl restart containerd
} </dev/null
NODE
done

echo "Ready. The context is kind-$name; next: pulumi up --stack dev"
