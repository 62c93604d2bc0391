# shellcheck shell=bash
# Source this file with $root set to the checkout.

# shellcheck source=tests/tools.sh
source "${root:?}/tests/tools.sh"

export UBSAN_OPTIONS=print_stacktrace=1 TSAN_OPTIONS=halt_on_error=1

# build_sanitized address|thread TARGET...: builds with Clang, and sets $build to the folder.
build_sanitized() {
  local flags="-fsanitize=thread"
  # With the fuzzer's coverage counters too, so that one build serves both.
  [[ $1 == thread ]] || flags="-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all"
  build=$(realpath -m "${BUILD_DIR:-$root/build}/$1")
  install_packages "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}" clang-19 libclang-rt-19-dev llvm-19
  provide_http3_libraries
  provide_python
  provide_go
  cmake -S "$root" -B "$build" -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER=clang++-19 \
    ${TWOSTEP_HTTP3:+"-DTWOSTEP_HTTP3=$TWOSTEP_HTTP3"} \
    -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG="-O1 -gline-tables-only" -DCMAKE_CXX_FLAGS="$flags" \
    -DTWOSTEP_TESTS=ON -DTWOSTEP_WERROR="${TWOSTEP_WERROR:-OFF}"
  cmake --build "$build" --parallel "$(nproc)" --target "${@:2}"
}
