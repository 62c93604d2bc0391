#!/usr/bin/env bash
# Shows under valgrind that no branch or address in the default build's kernels depends on a secret.
set -euo pipefail
# shellcheck source=tests/kernels/common.sh
source "$(dirname "$0")/common.sh"

install_packages valgrind
build_target constant_time
check_constant_time "$build"
