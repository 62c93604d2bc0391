#!/usr/bin/env bash
# Builds twostep, and prints the HTTP/3 tables of docs/performance.md. Needs root.
# Each argument is a peer that was built with HTTP/3, as in `nginx=PROGRAM`.
set -euo pipefail
# shellcheck source=tests/build.sh
source "$(dirname "$0")/../../build.sh"

install_packages iproute2 nftables nginx ngtcp2-client openssl procps python3 vde-switch vde-wirefilter
provide_go
TWOSTEP_HTTP3=ON build_target twostep >&2
"$root/tests/bench/proxies/versus_http3.py" --rounds 21 twostep="$build/twostep" "$@"
"$root/tests/bench/proxies/first_byte.py" twostep="$build/twostep" "$@"
