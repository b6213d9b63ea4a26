#!/usr/bin/env bash
# Gets the programs that the slower tests run, so that no test downloads anything. It needs no root.
set -euo pipefail
cd "$(dirname "$0")/.."
bin=$PWD/.venv/bin

# Pulumi's own downloads, where they can be reached. The tests then find them in the cache.
"$bin/gpu-sandbox" tools "$@"

for program in actionlint jq prometheus; do
  if [ ! -x "$bin/$program" ] && ! command -v "$program" >/dev/null; then
    folder=$("$bin/python" -c 'import sys, gpu_sandbox; print(gpu_sandbox.conda_programs(sys.argv[1]))' "$program")
    ln -sf "$folder/$program" "$bin/$program"
  fi
done

# conda-forge has no promtool, so it is unpacked from the system's own package, with package lists of our own.
promtool_from_apt() {
  local apt=(apt-get -qq -o "Dir::State::Lists=$1/lists" -o "Dir::Cache=$1/cache" -o "APT::Sandbox::User=$(id -un)")
  mkdir -p "$1/lists/partial" "$1/cache"
  "${apt[@]}" update
  (cd "$1" && { "${apt[@]}" download promtool 2>/dev/null || "${apt[@]}" download prometheus; })
  dpkg -x "$1"/*.deb "$1/files"
  cp "$1/files/usr/bin/promtool" "$bin/promtool"
}
if [ ! -x "$bin/promtool" ] && ! command -v promtool >/dev/null; then
  if command -v apt-get >/dev/null; then
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    promtool_from_apt "$scratch"
  else
    echo "promtool is not on PATH, so the alert tests will skip. It comes with Prometheus." >&2
  fi
fi
