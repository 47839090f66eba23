#!/usr/bin/env bash
# Usage: tests/sanitizers/check.sh memory|threads
# Builds with sanitizers, and runs the tests on the cpu device. Drivers are not built with them.
#   memory   addresses and undefined behaviour, in the C++ tests and the command line's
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

# The other tests of that file need OpenCL drivers.
test_replicas_on_the_cpu() {
  ANYGPU_PROGRAM=build/$1/anygpu python3 -B -m unittest discover -s tests/cli -p test_devices.py \
    -k copies -k clipped -k statistics -k ctrl_c -k trace
}

case ${1-} in
  memory)
    compile_sanitized sanitize anygpu {os,data,parsers,caffe,engine,team}_tests
    ctest --test-dir build/sanitize --output-on-failure --parallel 2 --label-exclude full \
      -R '^(os|data|parsers|caffe|engine_on_cpu|team|cli_.*)$' -E 'cli_(host_memory|ranks|devices)'
    test_replicas_on_the_cpu sanitize
    ;;
  threads)
    compile_sanitized sanitize-threads {data,caffe,engine,team}_tests anygpu
    build/sanitize-threads/data_tests --gtest_brief=1
    build/sanitize-threads/caffe_tests --gtest_brief=1
    build/sanitize-threads/team_tests --gtest_brief=1
    test_replicas_on_the_cpu sanitize-threads
    build/sanitize-threads/engine_tests --gtest_brief=1 --gtest_filter='Cache.*:DeviceCase.*:Training*'
    ;;
  *) die "name memory or threads" ;;
esac
