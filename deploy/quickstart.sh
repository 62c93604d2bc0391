#!/usr/bin/env bash
# Installs what is missing, builds twostep and runs `twostep demo` with this script's arguments.
#   BORINGSSL_ROOT  a BoringSSL prefix to use instead of the distribution's
#   BUILD_DIR       where to build; ./build by default
#   TWOSTEP_HTTP3   ON to fail if the libraries for HTTP/3 cannot be had, or OFF to do without them
set -euo pipefail
root=$(dirname "$(dirname "$(realpath "$0")")")
build=${BUILD_DIR:-$root/build}

# shellcheck source=deploy/packages.sh
source "$root/deploy/packages.sh"
install_packages "${BUILD_PACKAGES[@]}"
provide_http3_libraries

cmake -S "$root" -B "$build" -G Ninja --log-level=WARNING ${BORINGSSL_ROOT:+"-DBORINGSSL_ROOT=$BORINGSSL_ROOT"} \
  ${TWOSTEP_HTTP3:+"-DTWOSTEP_HTTP3=$TWOSTEP_HTTP3"}
cmake --build "$build" --target twostep --parallel "$(nproc)"
exec "$build/twostep" demo "$@"
