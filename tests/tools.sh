# shellcheck shell=bash
# The tools of the tests that the distribution lacks, kept in .cache. Source this file with $root set to the checkout.

# shellcheck source=deploy/packages.sh
source "${root:?}/deploy/packages.sh"

# The oldest Go that builds the tests' quic-go.
GO_VERSION=1.26

# Sets PYTHON, unless it is set, to an interpreter that has tests/requirements.txt on top of the distribution's
# python3-* packages. Those stay as they are for every other program.
provide_python() {
  [[ ! ${PYTHON:-} ]] || return 0
  local venv=$root/.cache/python wanted
  wanted=$(/usr/bin/python3 --version && cat "$root/tests/requirements.txt")
  mkdir -p "$root/.cache"
  (
    flock 9
    [[ $(cat "$venv/installed" 2>/dev/null) != "$wanted" ]] || exit 0
    echo "Installing tests/requirements.txt into $venv" >&2
    /usr/bin/python3 -m venv --clear --system-site-packages "$venv" &&
      "$venv/bin/python" -m pip install --quiet --ignore-installed --no-deps --only-binary :all: \
        --requirement "$root/tests/requirements.txt" &&
      echo "$wanted" >"$venv/installed"
  ) 9<"$root/.cache" || return
  PYTHON=$venv/bin/python
}

arrange_go() {
  mv "$1/usr" "$2"
}

# Puts a Go that is new enough on PATH: the one that is there, or else that of Debian's backports, which is
# linked statically and so runs on any release.
provide_go() {
  local folder=$root/.cache/go-$GO_VERSION found
  found=$(env -C / go env GOVERSION 2>/dev/null) || true
  if printf '%s\n' "go$GO_VERSION" "${found:-go0}" | sort --version-sort --check=quiet; then
    return
  elif [[ -e $folder ]] || unpack_from_debian "$folder" arrange_go trixie-backports "golang-$GO_VERSION"-{go,src}; then
    export PATH=$folder/usr/lib/go-$GO_VERSION/bin:$PATH
    unset GOROOT
  else
    echo "Could not fetch Go $GO_VERSION. The tests that use quic-go need it." >&2
    [[ $found ]] || install_packages golang-go
  fi
}
