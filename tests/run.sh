#!/usr/bin/env bash
# Installs what is missing, builds everything, and runs the unit and then the end-to-end tests.
# Arguments go to pytest, as in `tests/run.sh -k websocket`.
#   BORINGSSL_ROOT  a BoringSSL prefix to use instead of the distribution's
#   BUILD_DIR       where to build; ./build by default
#   PYTHON          an interpreter that has the test libraries; by default, one is made in ./.cache/python
#   TWOSTEP_HTTP3   ON to fail if the libraries for HTTP/3 cannot be had, or OFF to do without them
#   TWOSTEP_WERROR  ON to treat compiler warnings as errors
set -euo pipefail
root=$(dirname "$(dirname "$(realpath "$0")")")
build=$(realpath -m "${BUILD_DIR:-$root/build}")
cores=$(nproc)

# shellcheck source=tests/tools.sh
source "$root/tests/tools.sh"
install_packages "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}"
provide_http3_libraries
provide_python
provide_go

cmake -S "$root" -B "$build" -G Ninja -DTWOSTEP_TESTS=ON ${BORINGSSL_ROOT:+"-DBORINGSSL_ROOT=$BORINGSSL_ROOT"} \
  ${TWOSTEP_WERROR:+"-DTWOSTEP_WERROR=$TWOSTEP_WERROR"} ${TWOSTEP_HTTP3:+"-DTWOSTEP_HTTP3=$TWOSTEP_HTTP3"}
cmake --build "$build" --parallel "$cores"
ctest --test-dir "$build" --parallel "$cores" --output-on-failure --no-tests=error

# Many tests mostly wait for a timeout, so there are more processes than cores.
cd "$root/tests/e2e"
TWOSTEP=$build/twostep exec "$PYTHON" -m pytest --quiet --numprocesses=$((cores < 3 ? 3 * cores : 8)) "$@"
