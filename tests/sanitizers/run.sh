#!/usr/bin/env bash
# Runs the tests under a sanitizer. Further arguments go to pytest.
#   run.sh address   the unit and end-to-end tests, under ASan and UBSan
#   run.sh thread    the tests in which threads meet, under TSan
set -euo pipefail
root=$(dirname "$(dirname "$(dirname "$(realpath "$0")")")")

# shellcheck source=tests/sanitizers/build.sh
source "$root/tests/sanitizers/build.sh"
case ${1:-} in
  address)
    build_sanitized address twostep unit_tests
    ctest --test-dir "$build" --parallel "$(nproc)" --output-on-failure --no-tests=error
    chosen=()
    ;;
  thread)
    build_sanitized thread twostep
    words=(reload upgrade worker soak directory renew ocsp upstreams access_log blame overload giving_way queue rate_limits)
    words+=(quic_paths quic_validation on_demand rotation changed_ca_file newly_revoked ca_file_is_taken_up)
    words+=(buffer_request)
    chosen=(-k "${words[0]}$(printf ' or %s' "${words[@]:1}")")
    ;;
  *)
    echo "usage: $0 address|thread [PYTEST_ARGUMENT...]" >&2
    exit 2
    ;;
esac

cd "$root/tests/e2e"
export TWOSTEP=$build/twostep TWOSTEP_SANITIZED=1
exec "$PYTHON" -m pytest --quiet --numprocesses=$((2 * $(nproc))) \
  "${chosen[@]}" "${@:2}"
