#!/usr/bin/env bash
# Installs Debian's proxies, builds twostep, and prints the tables of docs/performance.md.
# Arguments go to versus.py: more peers, as in `nginx@current=PROGRAM`, or options.
set -euo pipefail
# shellcheck source=tests/build.sh
source "$(dirname "$0")/../../build.sh"

install_packages curl h2o haproxy hitch nghttp2-client nginx openssl python3 valgrind \
  python3-{cryptography,h2,prometheus-client,psutil,pytest,yaml}
provide_go
build_target twostep >&2
"$root/tests/bench/proxies/versus.py" twostep="$build/twostep" engine="$build/twostep" \
  nginx=nginx haproxy=haproxy h2o=h2o hitch=hitch "$@"
"$root/tests/bench/proxies/latency.py" twostep="$build/twostep" nginx=nginx haproxy=haproxy h2o=h2o
"$root/tests/bench/proxies/features.py" "$build/twostep"
"$root/tests/bench/proxies/growth.py" "$build/twostep"
"$root/tests/bench/proxies/scaling.py" "$build/twostep"
"$root/tests/bench/proxies/leanings.py" "$build/twostep"
TWOSTEP=$build/twostep "$root/tests/bench/proxies/overload.py" --memory 512 \
  twostep="$build/twostep" nginx=nginx haproxy=haproxy
