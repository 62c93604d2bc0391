#!/usr/bin/env bash
# Asks the metrics address for /healthz. If $TWOSTEP_CONFIG has none, it connects to the first listener.
# Neither takes a certificate, so a site that waits for its first is healthy, and stays reachable for the authority.
set -euo pipefail
trap '(($? == 0)) || exit 1' EXIT # Docker knows no other failure.

site=${TMPDIR:-/tmp}/twostep-site.yaml # From the entry point.
[[ ! -s $site ]] || TWOSTEP_CONFIG=$site

# The usual address serves for the demo, and while a running server's file is being edited.
config=$(twostep check -c "$TWOSTEP_CONFIG" 2>/dev/null) || config=$'metrics:\n  address: :9145'

first_address_in() {
  sed -nE "/^$1:/,/^[a-z]/ s/^[ -]*address: \"?([^\"]*)\"?$/\1/p" <<<"$config" | sed -n 1p
}
metrics=$(first_address_in metrics)
address=${metrics:-$(first_address_in listeners)}

if [[ $address == unix:* ]]; then # Bash cannot connect to one.
  [[ -S ${address#unix:} ]]
  exit
fi
host=${address%:*}
host=${host//[][]/}
exec 3<>"/dev/tcp/${host:-127.0.0.1}/${address##*:}"
[[ $metrics ]] || exit 0

printf 'GET /healthz HTTP/1.0\r\n\r\n' >&3
read -r -t 4 _ status _ <&3
[[ $status == 200 ]]
