#!/usr/bin/env bash
# Usage: zig.sh ZIG TARGET cc|c++ ARGUMENT...
# Runs Zig's Clang, which brings the headers and libraries of every target. It differs from a
# usual Clang in the ways below.
arguments=()
for argument in "${@:4}"; do
  case $argument in
    -march=armv8-a*) ;;  # Zig takes only a processor's name here, and its default is this
    # When it links, Zig would build its libraries again for each set of these.
    -f* | -mavx* | -msse* | -mfma*) [[ " $* " != *" -c "* ]] || arguments+=("$argument") ;;
    -bundle) arguments+=(-shared) ;;
    -Wl,@*darwin-ld-cpython.sym) arguments+=(-undefined dynamic_lookup) ;;
    *) arguments+=("$argument") ;;
  esac
done
# Without -O, Zig adds a sanitizer. Hidden symbols keep our C++ library apart from the system's.
exec "$1" "$3" -target "$2" -O2 -g0 -s -fPIC -fvisibility=hidden "${arguments[@]}"
