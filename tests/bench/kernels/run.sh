#!/usr/bin/env bash
# Installs the peers, builds the timers and runs compare.py, which takes any arguments.
set -euo pipefail
# shellcheck source=tests/build.sh
source "$(dirname "$0")/../../build.sh"

peers=(libssl-dev)
[[ $(uname -m) != x86_64 ]] || peers+=(libipsec-mb-dev)
install_packages python3 "${peers[@]}"
build_target kernel_bench >&2
exec "$root/tests/bench/kernels/compare.py" "$build" "$@"
