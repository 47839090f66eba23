#!/bin/sh
# Usage: strict_opencl.sh FOLDER
#
# Compiles every .cl file under FOLDER as OpenCL C 1.1 with no extension, as old drivers would.
# Only a kernel that asks for float64 gets that.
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

# compile GREP_FLAG EXTENSIONS FOLDER WARNING_FLAG
# A graph may compare a value with itself.
compile() {
  grep -r "$1" --null --include='*.cl' cl_khr_fp64 "$3" |
    xargs -0 -r -n 50 -P 2 "$clang" -x cl -cl-std=CL1.1 -target spir -Xclang -cl-ext="$2" \
      -fsyntax-only -pedantic-errors -Werror -Wno-tautological-compare "$4"
}

if ! compile -L -all "$1" -Wdouble-promotion || ! compile -l -all,+cl_khr_fp64 "$1" -Wno-double-promotion; then
  echo "Not every kernel is strict OpenCL C 1.1."
  exit 1
fi
echo "$count kernels are strict OpenCL C 1.1."
