# shellcheck shell=bash
# Unpacks packages from any suite of Debian's archive into a folder, without root and without changing the system's
# apt sources or state. Source this file.

DEBIAN_KEYRING=/usr/share/keyrings/debian-archive-keyring.gpg

# Lists apt's index files, without the rewrite of its cache that would otherwise go with that.
apt_indexes() {
  apt-get -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= indextargets "$@" 2>/dev/null
}

# Prints the mirrors of Debian's archive that the system's apt uses, the likeliest first. apt itself reads the
# sources, so every format works.
# shellcheck disable=SC2016  # The fields are apt's.
debian_mirrors() {
  local mirrors
  mirrors=$(apt_indexes --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian') || true
  if [[ ! $mirrors ]]; then
    # Before the first `apt-get update` there are only names to go by. A third party that borrows Debian's comes
    # last, and fails the signature check.
    mirrors=$(apt_indexes --no-release-info --format '$(REPO_URI) $(RELEASE)' 'Component: main' |
      awk '$2 ~ /^(bookworm|trixie|forky|sid|(old)*stable|testing|unstable)$/ {
        if ($1 ~ /^[^\/]*\/\/[^\/]*\/debian\/$/) print $1; else others = others $1 "\n"
      } END { printf "%s", others }') || true
  fi
  # A derivative, or a system installed from a disc, names none.
  awk '/./ && !/^cdrom:/ && !seen[$0]++ { print; found = 1 } END { if (!found) print "http://deb.debian.org/debian/" }' \
    <<<"$mirrors"
}

# download_from_debian FOLDER SUITE PACKAGE...: puts the packages' files in FOLDER/debs, and apt's state beside it.
download_from_debian() {
  local folder=$1 suite=$2 architecture mirror mirrors
  architecture=$(dpkg --print-architecture) && mkdir -p "$folder"/{lists/partial,cache,debs,none} || return
  # apt started by root downloads as the user _apt.
  ((EUID != 0)) || { chmod 755 "$folder" && chown _apt "$folder/debs"; } 2>/dev/null || true

  # Read after the system's settings, so its proxies and credentials hold, but not its hooks, pins or laxity.
  cat >"$folder/apt.conf" <<END || return
Dir::State "$folder";
Dir::State::lists "$folder/lists";
Dir::State::status "/dev/null";
Dir::Cache "$folder/cache";
Dir::Etc::sourcelist "$folder/sources.list";
Dir::Etc::sourceparts "$folder/none";
Dir::Etc::preferences "$folder/preferences";
Dir::Etc::preferencesparts "$folder/none";
#clear APT::Default-Release;
#clear APT::Update;
APT::Update::Error-Mode "any";
APT::Get::AllowUnauthenticated "false";
Acquire::AllowInsecureRepositories "false";
Acquire::AllowWeakRepositories "false";
END
  mapfile -t mirrors < <(debian_mirrors)
  for mirror in "${mirrors[@]}"; do
    (umask 077 && echo "deb [arch=$architecture target=Packages signed-by=$DEBIAN_KEYRING] $mirror $suite main" \
      >"$folder/sources.list") &&
      apt-get -qq -c "$folder/apt.conf" update &&
      (cd "$folder/debs" && apt-get -qq -c "$folder/apt.conf" download "${@:3}") &&
      return
  done
  return 1
}

# unpack_from_debian DESTINATION ARRANGE SUITE PACKAGE...
# Unpacks the packages into a scratch root, and calls `ARRANGE ROOT NEW` to move what is wanted into the folder NEW.
# Only if that succeeds does NEW replace DESTINATION. Its file `sources` names the source packages, as Built-Using does.
unpack_from_debian() (
  local destination=$1 arrange=$2 deb
  if ! command -v apt-get >/dev/null || [[ ! -r $DEBIAN_KEYRING ]]; then
    echo "Fetching ${*:4} takes apt and the package debian-archive-keyring." >&2
    exit 1
  fi
  echo "Fetching ${*:4} from Debian's $3 into $destination" >&2

  # The stage is beside the destination, so that the last step is a rename. The lock makes it ours.
  stage=$destination.partial
  mkdir -p "${destination%/*}" && exec {lock}<"${destination%/*}" && flock "$lock" && scratch=$(mktemp -d) || exit
  trap 'rm -rf "$scratch" "$stage"' EXIT
  rm -rf "$stage" && mkdir -p "$stage"/{root,new} && download_from_debian "$scratch" "${@:3}" || exit

  set -o pipefail
  for deb in "$scratch"/debs/*.deb; do
    # With today's date on the files, a build that used older ones is redone.
    dpkg-deb --fsys-tarfile "$deb" | tar -x --touch --no-same-owner -C "$stage/root" || exit
    # shellcheck disable=SC2016  # The fields are dpkg's.
    dpkg-deb --show --showformat '${source:Package} (= ${source:Version})\n' "$deb" >>"$stage/sources" || exit
  done
  sort -u "$stage/sources" >"$stage/new/sources" && "$arrange" "$stage/root" "$stage/new" || exit

  trap '' HUP INT TERM
  [[ ! -e $destination ]] || mv -T "$destination" "$stage/old" || exit
  mv -T "$stage/new" "$destination"
)
