#!/usr/bin/env bash
# Fuzzes every parser, or the targets named, under ASan and UBSan: run.sh [SECONDS_EACH [TARGET...]]
# The corpus grows in build/address/fuzzing, and an input that fails is saved there.
set -euo pipefail
root=$(dirname "$(dirname "$(dirname "$(realpath "$0")")")")
seconds=${1:-10}

# shellcheck source=tests/sanitizers/build.sh
source "$root/tests/sanitizers/build.sh"
build_sanitized address fuzz
export FUZZ_MATERIAL=$build/fuzzing
mkdir -p "$FUZZ_MATERIAL"
cd "$FUZZ_MATERIAL"
"$PYTHON" "$root/tests/fuzz/seeds.py" .
grep -q TWOSTEP_HAS_HTTP3=true "$build/compile_commands.json" || rm -r corpus/datagrams

fuzz_one() {
  if ! FUZZ_TARGET=$2 ../fuzz -seed=1 -max_total_time="$1" -timeout=30 -artifact_prefix="$2-" "corpus/$2" \
    </dev/null 2>"$2.log"; then
    tail -n 60 "$2.log"
    return 1
  fi
  echo "$2: $(tail -n 1 "$2.log")"
}
export -f fuzz_one
if (($# > 1)); then printf '%s\n' "${@:2}"; else ls corpus; fi |
  xargs -P "$(nproc)" -I TARGET bash -c "fuzz_one $seconds TARGET"
