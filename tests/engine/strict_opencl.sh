#!/bin/sh
# Usage: strict_opencl.sh FOLDER
#
# Compiles every .cl file under FOLDER as OpenCL C 1.1 with no extension, as old drivers would.
set -eu

clang=$(command -v clang-15 || command -v clang-16 || command -v clang) || {
  echo "Skipped: install clang to run this check."
  exit 77
}

count=$(find "$1" -name '*.cl' | wc -l)
if [ "$count" -eq 0 ]; then
  echo "There are no kernels in $1."
  exit 1
fi

if ! find "$1" -name '*.cl' -print0 |
  xargs -0 -n 50 -P 2 "$clang" -x cl -cl-std=CL1.1 -target spir -Xclang -cl-ext=-all \
    -fsyntax-only -pedantic-errors -Wdouble-promotion -Werror; then
  echo "Not every kernel is strict OpenCL C 1.1."
  exit 1
fi
echo "$count kernels are strict OpenCL C 1.1."
