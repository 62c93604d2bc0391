# shellcheck shell=bash
# What the benchmarks and the kernel checks share. Source this file.

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
build=$(realpath -m "${BUILD_DIR:-$root/build}")

# shellcheck source=tests/tools.sh
source "$root/tests/tools.sh"

# build_target TARGET: builds part of the whole project, so with the flags that users get.
build_target() {
  install_packages "${BUILD_PACKAGES[@]}" libbenchmark-dev libgmock-dev libgtest-dev
  provide_http3_libraries
  cmake -S "$root" -B "$build" -G Ninja -DTWOSTEP_TESTS=ON ${TWOSTEP_HTTP3:+"-DTWOSTEP_HTTP3=$TWOSTEP_HTTP3"}
  cmake --build "$build" --parallel "$(nproc)" --target "$1"
}
