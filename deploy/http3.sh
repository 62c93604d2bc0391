#!/usr/bin/env bash
# Gets ngtcp2 and nghttp3 from Debian's backports into .cache/http3, where CMake looks for them.
#   deploy/http3.sh             does nothing if they are there, or if the system's own are new enough
#   deploy/http3.sh --refresh   fetches the current ones, for their security fixes
# Scripts that build source this file and call provide_http3_libraries.

# shellcheck source=deploy/archive.sh
source "$(dirname "${BASH_SOURCE[0]}")/archive.sh"

HTTP3_FOLDER=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")/.cache/http3
# deploy/http3.cmake asks for the same.
HTTP3_MODULES=('libngtcp2 >= 1.15' 'libnghttp3 >= 1.12')

have_http3_libraries() {
  [[ -e $HTTP3_FOLDER/sources ]] || pkg-config --exists "${HTTP3_MODULES[@]}" 2>/dev/null
}

# Keeps the static libraries only, which also link on a release older than the one they were built for.
arrange_http3_libraries() {
  local name
  mkdir "$2"/{include,lib,licenses} || return
  for name in ngtcp2 nghttp3; do
    mv "$1/usr/include/$name" "$2/include" &&
      mv "$1"/usr/lib/*/"lib$name.a" "$2/lib" &&
      mv "$1/usr/share/doc/lib$name-dev/copyright" "$2/licenses/$name" || return
  done
}

fetch_http3_libraries() {
  unpack_from_debian "$HTTP3_FOLDER" arrange_http3_libraries trixie-backports libngtcp2-dev libnghttp3-dev
}

# Never fails, since CMake decides whether a build can do without them.
provide_http3_libraries() {
  [[ ${TWOSTEP_HTTP3:-} == OFF ]] || have_http3_libraries || fetch_http3_libraries ||
    echo "Could not fetch the libraries for HTTP/3." >&2
}

if [[ ${BASH_SOURCE[0]} == "$0" ]]; then
  case $* in
    '') have_http3_libraries || fetch_http3_libraries ;;
    --refresh) fetch_http3_libraries && cat "$HTTP3_FOLDER/sources" ;;
    *)
      echo "usage: $0 [--refresh]" >&2
      exit 2
      ;;
  esac
fi
