#!/usr/bin/env bash
# Builds crypto/ on its own with Clang, then runs its tests and the constant-time check.
set -euo pipefail
# shellcheck source=tests/kernels/common.sh
source "$(dirname "$0")/common.sh"

install_packages "${BUILD_PACKAGES[@]}" clang-19 libgtest-dev valgrind
build_alone "$build/clang" -DCMAKE_CXX_COMPILER="${CLANG:-clang++-19}"
cmake --build "$build/clang" --target constant_time
ctest --test-dir "$build/clang" --output-on-failure --no-tests=error
check_constant_time "$build/clang"
