#!/usr/bin/env bash
# Proves that the limb arithmetic of Poly1305 and RSA is right for every input, and that a carry bug fails each proof.
set -euo pipefail
# shellcheck source=tests/kernels/common.sh
source "$(dirname "$0")/common.sh"

# plant HEADER SED_COMMAND...: changes a copy of the header.
plant() {
  local copy=$build/planted/$1
  mkdir -p "$(dirname "$copy")"
  cp "$root/$1" "$copy"
  for change in "${@:2}"; do
    sed "$change" "$copy" >"$copy.new"
    if cmp -s "$copy" "$copy.new"; then
      echo "$1 no longer has the place for $change"
      return 1
    fi
    mv "$copy.new" "$copy"
  done
}

# Each of these loses a carry that random inputs would seldom or never make.
plant crypto/chacha/poly1305.h 's/trial.add(5, 0, 0)/trial.add(4, 0, 0)/'
plant crypto/chacha/poly1305_field.h 's/carry(0), carry(3);/carry(0);/' 's/(middle & kMask) + (bottom >> kBits)/(middle + (bottom >> kBits)) \& kMask/'
plant crypto/rsa/montgomery.h 's/pass < kSpread/pass < 2/'

install_packages libgmp-dev
build_target proofs
build_target planted_proofs
"$build/proofs"
planted=$("$build/planted_proofs") || true
echo "With planted bugs:"
echo "$planted"
[[ $(grep -c '^not proved' <<<"$planted") == 4 ]]
