#!/usr/bin/env bash
# Usage: tests/release/check.sh CHECK [WHEEL_FOLDER]
# Builds a release's wheels, unless a folder has them, and tries them as far as Linux can.
#   linux        auditwheel, and use in a file system with only glibc 2.28 and Python
#   linux_arm64  auditwheel, and training under QEMU
#   windows      use under Wine, in Python for Windows
#   macos        reads the binaries, which cannot run here
#   workflow     actionlint
# Exits with 77 if micromamba is missing. `scripts/test --full` installs the other tools.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../../scripts/common.sh"
handle_help "$@"

given_wheels=${2:+$(realpath "$2")}
wheels=${given_wheels:-$root/build/wheels}
places=$tools_cache/release-tests
tools=$tools_cache/release/tools/bin
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$root"
unset PYTHONPATH
export ANYGPU_DEVICE=cpu PYTHONDONTWRITEBYTECODE=1

build() { [[ -n $given_wheels ]] || scripts/wheel --target "$1" "$wheels"; }

# conda_folder NAME PLATFORM PACKAGE...
conda_folder() {
  [[ -d $places/$1/conda-meta ]] || CONDA_OVERRIDE_GLIBC=2.28 micromamba create --quiet --yes --no-pyc \
    --prefix "$places/$1" --override-channels --channel conda-forge --platform "$2" "${@:3}"
}

# install_for FOLDER PYTHON_VERSION PLATFORM_TAG REQUIREMENT... installs for another Python.
install_for() {
  "$tools/pip" install --quiet --disable-pip-version-check --no-compile --only-binary :all: --upgrade \
    --target "$1" --python-version "$2" --platform "$3" "${@:4}"
}

# audit TAG
audit() {
  local wheel
  for wheel in "$wheels"/anygpu-*-"$1".whl; do
    (($(stat -c %s "$wheel") < 40000000)) || die "$wheel is too large"
    # A newer symbol, or a library that manylinux lacks, would give another tag.
    "$tools/auditwheel" show "$wheel" | tr '\n' ' ' | grep -oE 'platform +tag: +"manylinux_2_(17|2[0-8])_\w+"'
  done
}

check_linux() {
  build linux
  audit manylinux_2_28_x86_64
  conda_folder glibc linux-64 sysroot_linux-64=2.28
  local glibc=$places/glibc/x86_64-conda-linux-gnu/sysroot/lib64 version
  for version in 3.11 3.13; do
    conda_folder "linux-$version" linux-64 "python=$version" pip numpy
    cp -a "$places/linux-$version" "$scratch/$version"
    "$scratch/$version/bin/python" -m pip install --quiet --find-links "$wheels" --no-deps --no-index anygpu
    "$scratch/$version/bin/python" -m pip install --quiet pytest protobuf pillow
    bwrap --ro-bind "$glibc" /lib64 --ro-bind "$scratch/$version"{,} --ro-bind "$root"{,} \
      --ro-bind /usr/share/datasets{,} --proc /proc --dev /dev --dir /home/someone --chdir "$root" \
      --clearenv --setenv HOME /home/someone --setenv TMPDIR /home/someone \
      "$scratch/$version/bin/python" -B -m pytest -q -p no:cacheprovider tests/release/test_installed.py
  done
}

check_linux_arm64() {
  build linux-arm64
  audit manylinux_2_28_aarch64
  conda_folder arm64 linux-aarch64 python=3.13 numpy sysroot_linux-aarch64=2.28
  install_for "$scratch/packages" 3.12 manylinux_2_28_aarch64 --no-deps "$wheels"/*abi3*aarch64.whl
  export QEMU_LD_PREFIX=$places/arm64/aarch64-conda-linux-gnu/sysroot
  PYTHONPATH=$scratch/packages qemu-aarch64 "$places/arm64/bin/python3.13" examples/arrays/spirals.py |
    tail -n 1 | grep -E 'accuracy (1|0\.9[5-9])'
  use_program qemu-aarch64 "$scratch/packages/anygpu/bin/anygpu"
  test_program reference -k training_case
  test_program convert
}

# use_program COMMAND... makes it the program that tests/cli runs.
use_program() {
  printf '#!/usr/bin/env bash\nexec %s "$@"\n' "${*@Q}" >"$scratch/anygpu"
  chmod +x "$scratch/anygpu"
}

# test_program SUITE [UNITTEST_FLAG...]
test_program() {
  ANYGPU_PROGRAM=$scratch/anygpu python3 -m unittest discover -s tests/cli -p "test_$1.py" "${@:2}"
}

# Under Wine 8, Python starts only if its streams are pipes.
windows_python() { true | wine "$windows_folder/python.exe" "$@" 2>&1 | cat; }

# install_on_windows PYTHON_VERSION REQUIREMENT... also makes that the one of windows_python.
install_on_windows() {
  local folder=$places/windows-$1
  conda_folder "windows-$1" win-64 "python=$1"
  rm -rf "${folder:?}/lib" # micromamba puts pip where Linux has it, and Wine takes that for Lib
  rm -f "$folder/DLLs/_wmi.pyd" # it crashes under Wine 8, and Python does without it
  windows_folder=$folder
  export WINEPATH="Z:$folder;Z:$folder/Library/bin"
  install_for "$folder/Lib/site-packages" "$1" win_amd64 pip colorama pytest "${@:2}"
  windows_python -m pip install --quiet --no-warn-script-location --force-reinstall --no-deps --no-index --find-links "$wheels" anygpu
}

check_windows() {
  build windows
  # A Windows of our own, which neither touches the user's nor offers to download .NET or Gecko.
  # Wine's C library lacks functions that NumPy calls, so Python takes the one that it brings.
  export WINEPREFIX=$places/wine WINEDEBUG=-all LC_ALL=C.UTF-8
  export WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe,winedbg.exe=;ucrtbase=n,b'
  export KMP_AFFINITY=disabled # PyTorch's OpenMP would call a function that Wine lacks
  unset DISPLAY WAYLAND_DISPLAY ANYGPU_CACHE_DIR
  trap 'wineserver --kill || true; rm -rf "$scratch"' EXIT
  wine winecfg -v win10
  wineserver --wait
  wineserver --persistent
  wine cmd /c exit &>/dev/null # starts its services, which would keep a pipe open

  python3 -m zipfile --extract "$wheels"/anygpu-*-win_amd64.zip "$scratch"
  use_program wine "$scratch"/anygpu-*/anygpu.exe
  test_program reference -k training_case
  test_program train -k terminal
  test_program convert -k siamese
  test_program tensorboard
  ANYGPU_DEVICE=opencl0:0 ANYGPU_BUILD_PROCESSES=2 test_program reference -k training_case

  local pytest=(-m pytest -q -p no:cacheprovider)
  install_on_windows 3.11 numpy pillow protobuf
  windows_python "${pytest[@]}" tests/release/test_installed.py -k "not demo"
  install_on_windows 3.12 keras pillow protobuf tensorboard absl-py google-crc32c pypng six "pytensor<3" \
    filelock fsspec jinja2 networkx sympy einops
  # pip would choose their dependencies as for Linux.
  install_for "$windows_folder/Lib/site-packages" 3.12 win_amd64 --no-deps "torch==2.11.*" "torchvision==0.26.*"
  windows_python "${pytest[@]}" tests/release/test_installed.py
  # The safetensors package does not load under Wine 8.
  local array_tests
  mapfile -t array_tests < <(find tests/python -maxdepth 1 -name 'test_*.py' ! -name test_safetensors.py)
  windows_python "${pytest[@]}" -m "not opencl" "${array_tests[@]}" --cases=3
}

check_macos() {
  build macos
  python3 tests/release/check_macos.py "$wheels"
}

check_workflow() {
  conda_folder actionlint linux-64 actionlint
  "$places/actionlint/bin/actionlint" .github/workflows/*.yml
}

declare -F "check_${1-}" >/dev/null || die "name a check; $0 --help lists them"
has micromamba || { say "Skipped: micromamba is not installed" && exit 77; }
"check_$1"
