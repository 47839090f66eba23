#!/usr/bin/env bash
# Usage: library.sh BUILD_FOLDER
# Installs the C++ library in a scratch folder, and builds and runs the example against it.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cmake --install "$1" --prefix "$scratch/prefix" >/dev/null
cmake -S examples/arrays -B "$scratch/build" -G Ninja -DCMAKE_PREFIX_PATH="$scratch/prefix"
cmake --build "$scratch/build"
ANYGPU_DEVICE=cpu "$scratch/build/spirals"
