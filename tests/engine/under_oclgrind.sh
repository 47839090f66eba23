#!/bin/sh
# Usage: under_oclgrind.sh [OCLGRIND_OPTION...] PROGRAM [ARGUMENT...]
#
# Runs a program on a simulated device that notices races and overruns, which PoCL hides.
set -eu

if ! command -v oclgrind >/dev/null; then
  echo "Skipped: install oclgrind to run this check."
  exit 77
fi

log=$(mktemp)
trap 'rm -f "$log"' EXIT

# Oclgrind exits with the program's status whatever it finds, so its log decides. It starts the log
# anew for each context, which is why the log is a pipe.
exec 4>&1
{
  ANYGPU_DEVICE=oclgrind oclgrind --data-races --uniform-writes --check-api --max-errors 20 \
    --max-wgsize 256 --local-mem-size 49152 --log /dev/fd/3 "$@" 3>&1 >&4 ||
    echo "The program failed with status $?."
} | cat >"$log"

if [ -s "$log" ]; then
  cat "$log"
  echo "The run under Oclgrind was not clean."
  exit 1
fi
