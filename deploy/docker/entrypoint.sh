#!/usr/bin/env bash
# Runs twostep with the container's arguments. Given none, it serves $TWOSTEP_CONFIG, or else the demo.
set -euo pipefail

if (($# == 0)); then
  # Anything in that folder means that a configuration was intended. If it is misnamed or unreadable,
  # `run` says so, where the demo would hide the mistake.
  if mounted=$(ls -A "${TWOSTEP_CONFIG%/*}" 2>/dev/null) && [[ -z $mounted ]]; then
    set -- demo
  else
    set -- run -c "$TWOSTEP_CONFIG"
  fi
fi

# The demo listens on loopback by default, which no published port reaches.
if [[ $1 == demo ]]; then
  [[ $* == *--listen* ]] || set -- "$@" --listen :8443
  [[ $* == *--metrics* ]] || set -- "$@" --metrics :9145
fi

# A site without a file leaves the equal file for the health check. If that fails, `run` says why.
if [[ $1 == run && $* == *--domain* ]]; then
  twostep "$@" --print-config >"${TMPDIR:-/tmp}/twostep-site.yaml" 2>/dev/null || true
fi
exec twostep "$@"
