# shellcheck shell=bash
# The Debian packages that twostep needs, and a function that installs them. Source this file.
# shellcheck disable=SC2034  # The lists are for the scripts that source it.

# shellcheck source=deploy/http3.sh
source "$(dirname "${BASH_SOURCE[0]}")/http3.sh"

BUILD_PACKAGES=(
  cmake
  debian-archive-keyring
  g++
  libbrotli-dev
  libcli11-dev
  libdeflate-dev
  libevent-dev
  libexpected-dev
  libfmt-dev
  libnghttp2-dev
  libyaml-cpp-dev
  libzstd-dev
  ninja-build
  nlohmann-json3-dev
  pkgconf
  zlib1g-dev
)
[[ ${BORINGSSL_ROOT:-} ]] || BUILD_PACKAGES+=(android-libboringssl-dev)

# What `cpack` needs to work out the package's dependencies.
DEB_PACKAGES=(
  dpkg-dev
  file
)

TEST_PACKAGES=(
  "${DEB_PACKAGES[@]}"
  android-boringssl
  brotli
  ca-certificates
  chromium
  chromium-sandbox
  chromium-driver
  curl
  firefox-esr
  fonts-dejavu-core
  gnutls-bin
  gpg
  gpg-agent
  groff-base
  gunicorn
  haproxy
  hitch
  iproute2
  libbenchmark-dev
  libcap2-bin
  libgmock-dev
  libgtest-dev
  lighttpd
  nghttp2-client
  nginx
  ngtcp2-client
  openssh-client
  openssl
  prometheus
  python3-cryptography
  python3-django
  python3-grpcio
  python3-h2
  python3-prometheus-client
  python3-psutil
  python3-pytest
  python3-pytest-timeout
  python3-pytest-xdist
  python3-selenium
  python3-venv
  python3-websocket
  python3-websockets
  python3-yaml
  systemd
  zstd
)
# Any Node from 18 will do, wherever it came from.
command -v node >/dev/null || TEST_PACKAGES+=(nodejs)

LINT_PACKAGES=(
  clang-format-19
  clang-tidy-19
  git
  libclang-rt-19-dev # The headers of libFuzzer and the sanitizers.
  python3-venv
  shellcheck
)

# Installs those of the named packages that are missing. It names any that this system does not offer and
# carries on, since their equivalents may well be there.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This system has no apt. If a step fails, install its equivalents of: $*" >&2
    return
  fi

  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -Wf '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  # Do not ask for root at every run for packages that apt's lists, if it has any, are known to lack.
  if [[ $(apt_indexes 'Identifier: Packages') && ! $(offered_packages "${missing[@]}" 2>/dev/null) ]]; then
    offered_packages "${missing[@]}"
    return
  fi

  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "Packages are missing and there is no sudo. As root, run: apt-get install ${missing[*]}" >&2
      return 1
    fi
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" bash -ec "$(declare -f offered_packages install_without_services); install_without_services \"\$@\"" \
    - "${missing[@]}"
}

# Prints those of the named packages that apt can install, and warns of the others.
offered_packages() {
  local package offered absent=()
  offered=$(LC_ALL=C apt-cache policy "$@" |
    awk -F: '/^[^ ]/ { name = $1 } $1 == "  Candidate" && $2 != " (none)" { print name }')
  for package in "$@"; do
    grep -Fxm1 -- "$package" <<<"$offered" || absent+=("$package")
  done
  ((${#absent[@]} == 0)) || echo "apt does not offer these. If a step fails, install their equivalents: ${absent[*]}" >&2
}

# Debian starts a server as soon as it is installed, and at every boot. The tests run their own
# copies on loopback, so forbid the first and undo the second. Runs as root, in a shell of its own.
install_without_services() {
  local policy=/usr/sbin/policy-rc.d package packages
  if [[ ! -e $policy ]]; then
    trap 'rm -f /usr/sbin/policy-rc.d' EXIT
    printf '#!/bin/sh\nexit 101\n' >$policy
    chmod +x $policy
  fi
  # One broken source is no reason to do without the others.
  apt-get update -qq || true
  mapfile -t packages < <(offered_packages "$@")
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${packages[@]}"
  for package in "${packages[@]}"; do
    [[ ! -e /etc/init.d/$package ]] || update-rc.d "$package" disable
  done
}
