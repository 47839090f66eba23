#!/usr/bin/env bash
# Usage: on_cpu.sh PROGRAM [ARGUMENT...]
# Runs the tests on the cpu device, in the best instruction set and in the lesser ones of x86.
set -euo pipefail
export ANYGPU_DEVICE=cpu ANYGPU_TEST_SEEDS=${ANYGPU_TEST_SEEDS:-300}

"$@"
for set in avx2 sse2; do
  # An odd number of threads splits the work differently.
  if grep -qsw "$set" /proc/cpuinfo; then ANYGPU_CPU_INSTRUCTIONS=$set ANYGPU_CPU_THREADS=3 "$@"; fi
done
