# Builds the wheels for one system, on Linux. scripts/wheel calls these functions.
# shellcheck shell=bash
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../scripts/common.sh"
# shellcheck source=scripts/debian13.sh
source "$root/scripts/debian13.sh"

release_cache=$tools_cache/release
release_tools=$release_cache/tools

# Each has Zig's name for it, CMake's system and processor, conda's platform, and the wheel's tag.
declare -A platforms=(
  [linux]="x86_64-linux-gnu.2.28 Linux x86_64 linux-64 manylinux_2_28_x86_64"
  [linux-arm64]="aarch64-linux-gnu.2.28 Linux aarch64 linux-aarch64 manylinux_2_28_aarch64"
  [windows]="x86_64-windows-gnu Windows AMD64 win-64 win_amd64"
  [macos-x86_64]="x86_64-macos.12.0 Darwin x86_64 osx-64 macosx_12_0_x86_64"
  [macos-arm64]="aarch64-macos.12.0 Darwin arm64 osx-arm64 macosx_12_0_arm64"
)
source_packages=(
  curl fmtlib glslang hdf5 leveldb libarchive libexif libjpeg-turbo libpng1.6 libwebp mbedtls
  protobuf sleef snappy tiff zlib
)

install_release_tools() {
  has_apt || die "--target needs Debian or Ubuntu, for the sources of the libraries"
  has micromamba || die "--target needs micromamba, for Python's headers. See mamba.readthedocs.io"
  install_packages "${build_packages[@]}" nasm gcc-mingw-w64-x86-64-posix
  [[ $(protoc --version) == *" 3.21."* ]] ||
    die "--target needs protoc 3.21, as Debian 12 and 13 and Ubuntu 24.04 have it"
  install_venv "$release_tools" "$root/release/requirements.txt"
  local package
  for package in "${source_packages[@]}"; do
    debian13_source "$package" "$release_cache/sources/$package"
  done
}

# The stubs are the same everywhere, and making them takes a module that runs here.
build_stubs() {
  install_python_tools
  configure "${python_flags[@]}"
  compile stubs
}

# write_if_changed FILE keeps the file's time, so that nothing is built again.
write_if_changed() {
  local text
  text=$(cat)
  [[ -f $1 && $(<"$1") == "$text" ]] || printf '%s\n' "$text" >"$1"
}

# write_toolchain FOLDER ZIG_TARGET SYSTEM PROCESSOR
write_toolchain() {
  local zig tool
  zig=$("$release_tools/bin/python" -c 'import ziglang; print(ziglang.__path__[0])')/zig
  mkdir -p "$1/bin"
  for tool in cc c++ ar ranlib; do
    local command=("$zig" "$tool")
    [[ $tool != c* ]] || command=("$release_cache/zig.sh" "$zig" "$2" "$tool")
    printf '#!/usr/bin/env bash\n# Zig %s\nexec %s "$@"' "$("$zig" version)" "${command[*]@Q}" |
      write_if_changed "$1/bin/$tool"
  done
  install "$root/release/zig.sh" "$release_cache"
  chmod +x "$1"/bin/*
  write_if_changed "$1/toolchain.cmake" <<END
set(CMAKE_SYSTEM_NAME $3)
set(CMAKE_SYSTEM_PROCESSOR $4)
set(target_folder "$1")
$(<"$root/release/toolchain.cmake")
END
}

# build_libraries FOLDER
build_libraries() {
  # A copy, so that every checkout shares one build.
  cmake -E copy_directory "$root/release/libraries" "$1/recipes"
  cmake -S "$1/recipes" -B "$1/libraries" -G Ninja --log-level=WARNING --toolchain "$1/toolchain.cmake" \
    -DSOURCES="$release_cache/sources" -DCMAKE_INSTALL_PREFIX="$1/prefix"
  cmake --build "$1/libraries" --target install --parallel 2
}

# build_platform NAME OUTPUT_FOLDER
build_platform() {
  local zig_target system processor conda_platform tag version
  read -r zig_target system processor conda_platform tag <<<"${platforms[$1]}"
  local folder=$release_cache/$1 build=$root/build/wheel-$1
  export ZIG_GLOBAL_CACHE_DIR=$release_cache/zig ZIG_LOCAL_CACHE_DIR=$release_cache/zig
  write_toolchain "$folder" "$zig_target" "$system" "$processor"
  build_libraries "$folder"
  cp "$python_tools"/lib/*/site-packages/nanobind-*/licenses/LICENSE "$folder/prefix/licenses/nanobind.txt"
  # The module for 3.12 uses the stable ABI, and so serves all later versions.
  for version in 3.11 3.12; do
    local python=$folder/python$version
    [[ -d $python/include ]] || micromamba create --quiet --yes --no-deps --no-pyc --prefix "$python" \
      --override-channels --channel conda-forge --platform "$conda_platform" "python=$version"
    cmake -S "$root" -B "$build" -G Ninja --log-level=WARNING --toolchain "$folder/toolchain.cmake" \
      -DCMAKE_PROJECT_anygpu_INCLUDE="$root/release/anygpu.cmake" -DCMAKE_BUILD_TYPE=Release \
      -DCMAKE_CXX_FLAGS_RELEASE=-O2 -DANYGPU_BUILD_TESTS=OFF -DANYGPU_MPI=OFF -DANYGPU_WERROR=ON \
      -DANYGPU_PYTHON=ON -DPython_EXECUTABLE="$python_tools/bin/python" -DANYGPU_TARGET_PYTHON="$python"
    cmake --build "$build" --target anygpu _core
    "$release_tools/bin/python" "$root/release/pack.py" "$2" --build "$build" --python "$version" \
      --platform "$tag" --stubs "$build_dir/python/anygpu" --licenses "$folder/prefix/licenses"
  done
}
