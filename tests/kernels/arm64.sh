#!/usr/bin/env bash
# Cross-compiles crypto/ for ARM64 and runs its tests under qemu, with and without AES. Needs Debian.
set -euo pipefail
# shellcheck source=tests/kernels/common.sh
source "$(dirname "$0")/common.sh"

if [[ $(uname -m) == aarch64 ]]; then
  echo "This is an ARM64 machine: tests/run.sh tests its kernels natively."
  exit
fi
install_packages g++-aarch64-linux-gnu qemu-user
folder=$build/arm64
sysroot=$folder/sysroot

# Debian's BoringSSL cannot be installed for two architectures at once. So unpack the ARM64 packages, through
# an apt whose lists are its own and leave the system's alone.
if [[ ! -d $sysroot ]]; then
  rm -rf "$folder/apt"
  mkdir -p "$folder/apt/lists/partial"
  (
    cd "$folder/apt"
    apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
      -o Dir::State::Lists="$PWD/lists" -o Dir::State::status=/dev/null -o Dir::Cache="$PWD")
    "${apt[@]}" update
    "${apt[@]}" download android-libboringssl android-libboringssl-dev libgtest-dev
    for package in *.deb; do dpkg-deb --extract "$package" unpacked; done
    mv unpacked "$sysroot"
  )
  rm -rf "$folder/apt"
fi

build_alone "$folder" -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DBORINGSSL_ROOT= \
  -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DCMAKE_FIND_ROOT_PATH="$sysroot"

# Death tests would start the program anew outside qemu, and emulated lanes show nothing new here.
run_tests() {
  qemu-aarch64 -cpu cortex-a72 -L /usr/aarch64-linux-gnu "$folder/crypto_test" --gtest_brief=1 \
    --gtest_filter="$1-*DeathTest*:*emulated*:*radix*:*/*boringssl"
}
run_tests '*' &
with_aes=$!
# Every CPU that qemu models has AES, so hide it from our dispatch.
status=0
TWOSTEP_CPU_DISABLE=aes run_tests '*' || status=1
wait $with_aes || status=1
exit $status
