#!/usr/bin/env bash
# Fails if a kernel among the given object files exports a function. The linker could pick that copy of an
# inline function for the whole program, which would then crash on a CPU without the kernel's instructions.
set -euo pipefail

mapfile -t kernels < <(printf '%s\n' "$@" | grep -E '/(gcm/|chacha/|rsa/avx512)[^/]+$')
symbols=$(nm --demangle --defined-only --print-file-name "${kernels[@]}")
if grep -E ' [TW] ' <<<"$symbols"; then exit 1; fi
