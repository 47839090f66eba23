#!/usr/bin/env bash
# Usage: tests/sanitizers/check.sh memory|threads
# Builds with sanitizers, and runs the tests. Drivers are not built with them.
#   memory   addresses and undefined behaviour, in the C++ tests and the command line's, on the cpu
#            device and on PoCL
#   threads  races, in prefetching, decoding, the cache, the cpu device's threads and replicas
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../../scripts/common.sh"
handle_help "$@"
cd "$root"

export ANYGPU_DEVICE=cpu ANYGPU_CPU_THREADS=3
# Exit status 1 would pass for a refusal.
export ASAN_OPTIONS=exitcode=99:allocator_may_return_null=1 UBSAN_OPTIONS=exitcode=99
export LSAN_OPTIONS=suppressions=$root/tests/sanitizers/leaks.txt:print_suppressions=0
export TSAN_OPTIONS=suppressions=$root/tests/sanitizers/races.txt
# Intel's driver loads a library in a way that the sanitizers end a process for.
export OCL_ICD_VENDORS=/etc/OpenCL/vendors/pocl.icd

case ${1-} in
  memory)
    compile_sanitized sanitize anygpu fake_opencl {os,data,parsers,caffe,engine,distributed}_tests
    # The sanitizer holds freed memory back, and Open MPI leaks.
    ctest --test-dir build/sanitize --output-on-failure --parallel 2 --label-exclude full \
      -R '^(os|data|parsers|caffe|engine_on_cpu|distributed|cli_.*)$' -E 'cli_(host_memory|ranks)'
    ANYGPU_DEVICE=opencl0:0 ANYGPU_TEST_POSE=gpu build/sanitize/engine_tests --gtest_brief=1 \
      --gtest_filter='-TileSweep.*:Large/*:Thorough/*:Scans/*:Attention/*:GenericSweep.*'
    ;;
  threads)
    compile_sanitized sanitize-threads {data,caffe,engine,distributed}_tests anygpu
    build/sanitize-threads/data_tests --gtest_brief=1
    build/sanitize-threads/caffe_tests --gtest_brief=1
    build/sanitize-threads/distributed_tests --gtest_brief=1
    # The other tests of that file need OpenCL drivers.
    ANYGPU_PROGRAM=build/sanitize-threads/anygpu python3 -B -m unittest discover -s tests/cli \
      -p test_devices.py -k copies -k clipped -k statistics -k ctrl_c -k trace
    build/sanitize-threads/engine_tests --gtest_brief=1 --gtest_filter='Cache.*:DeviceCase.*:Training*'
    ;;
  *) die "name memory or threads" ;;
esac
