# Shared by the examples. Each works on a copy of its files, in a new folder.
# shellcheck shell=bash

examples=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
program=${ANYGPU_PROGRAM:-$examples/../build/release/anygpu}

# Shows a command, and runs it.
anygpu() {
  printf '\n$ anygpu %s\n' "$*" >&2
  "$program" "$@"
}

setting() { sed -n "s/^$1: //p" "$examples/$name/solver.prototxt"; }

# prepare NAME DATA FOLDER sets $data, $weights and $test_batches, and enters the folder.
# shellcheck disable=SC2034
prepare() {
  if (($# != 3)); then
    sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0" >&2
    exit 2
  fi
  name=$1
  data=$(cd "$2" && pwd)
  if [[ $program == */* ]]; then
    [[ -x $program ]] || { echo "error: there is no $program; run scripts/build" >&2 && exit 1; }
    [[ $program == /* ]] || program=$PWD/$program
  fi
  mkdir "$3"
  cd "$3" || exit

  local iterations=${ITERATIONS:-$(setting max_iter)}
  test_batches=${TEST_BATCHES:-$(setting test_iter)}
  weights=${name}_iter_$iterations.caffemodel
  cp "$examples/$name"/{train_test.prototxt,deploy.prototxt,labels.txt} .
  sed -e "s/^max_iter: .*/max_iter: $iterations/" -e "s/^test_iter: .*/test_iter: $test_batches/" \
    "$examples/$name/solver.prototxt" >solver.prototxt
}
