# Gets Debian 13's packages into folders of our own, on any system with apt. It installs none.
# shellcheck shell=bash

debian13_state=${tools_cache:?source common.sh first}/debian13

debian13_apt() {
  APT_CONFIG=$debian13_state/apt.conf apt-get -qq "$@" >&2
}

debian13_update() {
  [[ -z ${debian13_updated-} ]] || return 0
  debian13_updated=1
  install_packages debian-archive-keyring dpkg-dev
  mkdir -p "$debian13_state"/{lists,archives}/partial
  touch "$debian13_state/status"
  cat >"$debian13_state/apt.conf" <<END
Dir::Etc::SourceList "$debian13_state/debian.sources";
Dir::Etc::SourceParts "/dev/null";
Dir::State::Lists "$debian13_state/lists";
Dir::State::status "$debian13_state/status";
Dir::Cache "$debian13_state";
APT::Sandbox::User "$(id -un)";
Debug::NoLocking "true";
END
  local archive
  for archive in "debian trixie" "debian-security trixie-security"; do
    printf 'Types: deb deb-src\nURIs: http://deb.debian.org/%s\nSuites: %s\n' "${archive% *}" "${archive#* }"
    printf 'Components: main\nSigned-By: /usr/share/keyrings/debian-archive-keyring.gpg\n\n'
  done >"$debian13_state/debian.sources"
  debian13_apt update || die "could not list Debian 13's packages. Is debian-archive-keyring up to date?"
}

# debian13_source PACKAGE FOLDER unpacks a source package with its security patches, unless the
# folder exists.
debian13_source() {
  [[ ! -d $2 ]] || return 0
  debian13_update
  rm -rf "$2.partial"
  mkdir -p "$2.partial"
  (
    cd "$2.partial" || exit
    # A mirror may list a point release's copy of a security update before it has the files.
    debian13_apt source --only-source "$1" || debian13_apt source --only-source "$1/trixie-security"
  ) || die "could not get the source of $1"
  mv "$2.partial"/*/ "$2"
  rm -r "$2.partial"
}

# debian13_unpack FOLDER PACKAGE... unpacks packages with all that they need, unless the folder exists.
debian13_unpack() {
  [[ ! -d $1 ]] || return 0
  debian13_update
  debian13_apt clean
  debian13_apt install --yes --download-only --no-install-recommends "${@:2}" ||
    die "could not download ${*:2}"
  local package
  for package in "$debian13_state"/archives/*.deb; do dpkg-deb --extract "$package" "$1.partial"; done
  debian13_apt clean
  mv "$1.partial" "$1"
}
