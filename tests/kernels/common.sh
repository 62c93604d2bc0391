# shellcheck shell=bash
# What the checks in this folder share. Source this file.

# shellcheck source=tests/build.sh
source "$(dirname "${BASH_SOURCE[0]}")/../build.sh"

# build_alone FOLDER CMAKE_OPTION...: builds crypto/ and its tests, without the proxy.
build_alone() {
  install_packages cmake ninja-build nlohmann-json3-dev
  cmake -S "$root/tests/kernels/standalone" -B "$1" -G Ninja -DCMAKE_BUILD_TYPE=Release "${@:2}"
  cmake --build "$1" --parallel "$(nproc)"
}

# check_constant_time FOLDER. The planted leaks fill valgrind's log, so it is shown only on failure.
check_constant_time() {
  valgrind --quiet --error-limit=no --log-file="$1/valgrind.log" "$1/constant_time" || {
    cat "$1/valgrind.log"
    return 1
  }
}
