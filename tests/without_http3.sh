#!/usr/bin/env bash
# Builds twostep as on a system without ngtcp2 and nghttp3, and runs the tests of that build. It is not
# optimised, so that the linker sees every use of what was left out.
set -euo pipefail
root=$(dirname "$(dirname "$(realpath "$0")")")
build=$(realpath -m "${BUILD_DIR:-$root/build}/without-http3")
export TWOSTEP_HTTP3=OFF

# shellcheck source=tests/tools.sh
source "$root/tests/tools.sh"
install_packages "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}"
provide_python

cmake -S "$root" -B "$build" -G Ninja -DTWOSTEP_HTTP3=OFF -DTWOSTEP_WERROR=ON \
  -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG=-O0 \
  ${BORINGSSL_ROOT:+"-DBORINGSSL_ROOT=$BORINGSSL_ROOT"}
cmake --build "$build" --parallel "$(nproc)" --target twostep
cd "$root/tests/e2e"
TWOSTEP=$build/twostep exec "$PYTHON" -m pytest --quiet test_without_http3.py
