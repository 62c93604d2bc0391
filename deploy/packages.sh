# shellcheck shell=bash
# The Debian 12 packages that twostep needs, and a function that installs them. Source this file.
# shellcheck disable=SC2034  # The lists are for the scripts that source it.

# shellcheck source=deploy/http3.sh
source "$(dirname "${BASH_SOURCE[0]}")/http3.sh"

BUILD_PACKAGES=(
  cmake
  debian-archive-keyring
  g++
  libbrotli-dev
  libcli11-dev
  libevent-dev
  libexpected-dev
  libfmt-dev
  libnghttp2-dev
  libyaml-cpp-dev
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
  ca-certificates
  chromium
  chromium-sandbox
  chromium-driver
  curl
  fonts-dejavu-core
  gnutls-bin
  groff-base
  haproxy
  hitch
  libbenchmark-dev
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
  python3-grpcio
  python3-h2
  python3-prometheus-client
  python3-psutil
  python3-pytest
  python3-pytest-timeout
  python3-pytest-xdist
  python3-selenium
  python3-websockets
  python3-yaml
  systemd
)
# Any Go from 1.19 and any Node from 18 will do, wherever they came from.
command -v go >/dev/null || TEST_PACKAGES+=(golang-go)
command -v node >/dev/null || TEST_PACKAGES+=(nodejs)

LINT_PACKAGES=(
  clang-format-19
  clang-tidy-19
  git
  python3-venv
  shellcheck
)

# Installs those of the named packages that are missing. On any other system than Debian 12 it
# names them and carries on, since their equivalents may well be there.
install_packages() {
  if ! grep -qsx 'VERSION_CODENAME=bookworm' /etc/os-release; then
    echo "This is not Debian 12. If a step fails, install your system's equivalents of: $*" >&2
    return
  fi

  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -Wf '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "Packages are missing and there is no sudo. As root, run: apt-get install ${missing[*]}" >&2
      return 1
    fi
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" bash -ec "$(declare -f install_without_services); install_without_services \"\$@\"" - "${missing[@]}"
}

# Debian starts a server as soon as it is installed, and at every boot. The tests run their own
# copies on loopback, so forbid the first and undo the second. Runs as root, in a shell of its own.
install_without_services() {
  local policy=/usr/sbin/policy-rc.d package
  if [[ ! -e $policy ]]; then
    trap 'rm -f /usr/sbin/policy-rc.d' EXIT
    printf '#!/bin/sh\nexit 101\n' >$policy
    chmod +x $policy
  fi
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"
  for package in "$@"; do
    [[ ! -e /etc/init.d/$package ]] || update-rc.d "$package" disable
  done
}
