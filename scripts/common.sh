# Shared by the scripts in this folder: installing what is missing, and building.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build_dir=$root/build/release
tools_cache=${XDG_CACHE_HOME:-$HOME/.cache}/anygpu-tools
python_tools=$tools_cache/python

# Debian's and Ubuntu's names.
build_packages=(
  g++ cmake ninja-build opencl-c-headers libfmt-dev libprotobuf-dev
  protobuf-compiler zlib1g-dev libcli11-dev nlohmann-json3-dev libgtest-dev python3
  libjpeg-dev libpng-dev libtiff-dev libwebp-dev libleveldb-dev libhdf5-dev libeigen3-dev
  libxxhash-dev rapidjson-dev libarchive-dev libmbedtls-dev libexif-dev libsleef-dev
  libvulkan-dev glslang-dev glslang-tools spirv-tools
)
# libcurl's development packages exclude each other, and any of them will do.
[[ -x /usr/bin/curl-config ]] || build_packages+=(libcurl4-openssl-dev)

say() { printf '%s\n' "$*" >&2; }

die() {
  say "error: $*"
  exit 1
}

# Answers --help with the comment at the top of the calling script.
handle_help() {
  case ${1-} in -h | -help | --help)
    sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
    exit 0
    ;;
  esac
}

# timed PHASE COMMAND...
timed() {
  local start=$SECONDS status=0
  "${@:2}" || status=$?
  say "== $1 took $((SECONDS - start)) s"
  return $status
}

has() { command -v "$1" >/dev/null; }

has_apt() { has apt-get && has dpkg-query; }

is_installed() { [[ $(dpkg-query -W -f '${Status}' "$1" 2>/dev/null) == *"ok installed"* ]]; }

can_be_root() { ((EUID == 0)) || has sudo; }

apt_get() {
  local command=(env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=120 "$@")
  if ((EUID == 0)); then "${command[@]}" >&2; else sudo "${command[@]}" >&2; fi
}

# A new machine has no package lists. One broken source need not stop the installation.
update_lists() {
  [[ -z ${lists_updated-} ]] || return 0
  lists_updated=1
  apt_get update || say "warning: some package lists could not be updated"
}

apt_offers() {
  is_installed "$1" && return
  if can_be_root; then update_lists; fi
  [[ $(LC_ALL=C apt-cache policy "$1") =~ Candidate:\ [0-9] ]]
}

# Installs those of the packages that are missing. Without apt it can only name them.
install_packages() {
  if ! has_apt; then
    say "This system has no apt. If a step fails, install its equivalents of: $*"
    return
  fi
  local package missing=()
  for package; do is_installed "$package" || missing+=("$package"); done
  ((${#missing[@]})) || return 0
  can_be_root || die "packages are missing. As root, run: apt-get install ${missing[*]}"
  say "Installing ${missing[*]}"
  update_lists
  apt_get install -y --no-install-recommends "${missing[@]}" || die "could not install ${missing[*]}"
}

# configure [CMAKE_FLAG...]
# shellcheck disable=SC2120
configure() {
  if has_apt; then install_packages "${build_packages[@]}"; fi
  if ! cmake -S "$root" --preset release --log-level=WARNING "$@" >&2; then
    has_apt || say "$root/docs/building.md names the packages to install on this system."
    die "could not configure the build"
  fi
}

# make_venv PYTHON FOLDER
make_venv() {
  "$1" -c 'import ensurepip' 2>/dev/null || install_packages python3-venv
  "$1" -m venv --clear "$2"
}

# install_venv FOLDER REQUIREMENTS_FILE, unless the folder has just those.
install_venv() {
  cmp -s "$2" "$1/requirements.txt" && return
  make_venv python3 "$1"
  "$1/bin/pip" install --quiet --disable-pip-version-check -r "$2" >&2
  cp "$2" "$1/requirements.txt"
}

# install_python_headers PYTHON
install_python_headers() {
  [[ -f $("$1" -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h ]] ||
    install_packages python3-dev
}

# Installs the Python tools outside the checkout, and sets python_flags for configure.
# shellcheck disable=SC2034
install_python_tools() {
  python_flags=()
  has python3 || install_packages python3
  install_venv "$python_tools" "$root/scripts/requirements.txt"
  if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    say "warning: the Python package needs Python 3.11, so it is left out"
    return
  fi
  install_python_headers python3
  python_flags=(-DANYGPU_PYTHON=ON -DPython_EXECUTABLE="$python_tools/bin/python")
}

# install_apart NAME [PIP_FLAG...] installs requirements-NAME.txt into $tools_cache/NAME. Only some
# tests see that folder, so the others show that anygpu works without those packages.
install_apart() {
  local folder=$tools_cache/$1 requirements=$root/scripts/requirements-$1.txt
  cmp -s "$requirements" "$folder/requirements.txt" && return
  rm -rf "$folder"
  "$python_tools/bin/pip" install --quiet --disable-pip-version-check --no-compile "${@:2}" \
    --target "$folder" -r "$requirements" >&2
  cp "$requirements" "$folder/requirements.txt"
}

# compile_sanitized PRESET TARGET... builds with clang, which alone has libFuzzer.
# LLVM's symbolizer gives the names in reports and suppressions.
compile_sanitized() {
  local compiler=clang++
  if has_apt && apt_offers clang-16; then
    install_packages "${build_packages[@]}" clang-16 libclang-rt-16-dev llvm-16
    compiler=clang++-16
  else
    install_packages "${build_packages[@]}" clang libclang-rt-dev llvm
  fi
  cmake -S "$root" --preset "$1" --log-level=WARNING -DCMAKE_CXX_COMPILER=$compiler >&2
  cmake --build "$root/build/$1" --target "${@:2}" >&2
}

# compile TARGET...
compile() { cmake --build "$build_dir" --target "$@" >&2; }
