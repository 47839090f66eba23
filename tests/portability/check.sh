#!/usr/bin/env bash
# Usage: tests/portability/check.sh CHECK [BUILD_FOLDER]
# Checks anygpu for other systems. BUILD_FOLDER is a finished build for this one (build/release).
#   windows          builds the engine with mingw-w64, and runs its tests under Wine
#   arm64            builds the engine for 64-bit Arm, and runs its tests under QEMU
#   nehalem          runs this system's engine tests on an emulated processor without AVX
#   branches         looks for code for a single system outside src/os
# Exits with 77 if a tool is missing; `scripts/test --full` installs them.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../../scripts/common.sh"
handle_help "$@"

native=$(realpath -m "${2-$build_dir}")
cd "$root"
export ANYGPU_DEVICE=cpu

need() {
  for tool; do
    has "$tool" || { say "Skipped: $tool is not installed" && exit 77; }
  done
}

build_for() {
  cmake --preset "$1" --log-level=WARNING -DANYGPU_WERROR=ON >/dev/null
  cmake --build --preset "$1" --target engine_tests os_tests
}

# test_engine COMMAND... leaves out only the suites that take minutes even without an emulator.
test_engine() { "$@" --gtest_brief=1 --gtest_filter='-TileSweep.*:Large/*'; }

check_windows() {
  need x86_64-w64-mingw32-g++ wine wineserver
  build_for windows
  # A Windows of our own, which neither touches the user's nor offers to download .NET or Gecko.
  export WINEPREFIX=$root/build/windows/wine WINEDEBUG=-all LC_ALL=C.UTF-8
  export WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe='
  unset DISPLAY WAYLAND_DISPLAY
  trap 'wineserver --kill || true' EXIT
  wine build/windows/os_tests.exe --gtest_brief=1
  test_engine wine build/windows/engine_tests.exe
}

check_arm64() {
  need aarch64-linux-gnu-g++ qemu-aarch64
  build_for arm64
  export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu
  # An emulated program cannot start another one.
  qemu-aarch64 build/arm64/os_tests --gtest_brief=1 --gtest_filter='-Child.*'
  test_engine qemu-aarch64 build/arm64/engine_tests
}

check_nehalem() {
  need qemu-x86_64
  test_engine qemu-x86_64 -cpu Nehalem "$native/engine_tests"
}

check_branches() {
  if grep -rnE '\b(__APPLE__|__MACH__|__ANDROID__|__linux__|_WIN32)\b' src --exclude-dir=os; then
    die "code for a single system belongs in src/os"
  fi
}

declare -F "check_${1-}" >/dev/null || die "name a check; $0 --help lists them"
"check_$1"
