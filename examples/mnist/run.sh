#!/usr/bin/env bash
# Usage: examples/mnist/run.sh DATA FOLDER
# Trains on the four IDX files in DATA, plain or gzipped, and leaves all results in the new FOLDER.
# The variables ITERATIONS and TEST_BATCHES shorten the run.
set -euo pipefail
# shellcheck source=examples/common.sh
source "$(dirname "$0")/../common.sh"
prepare mnist "$@"

idx() { if [[ -e $data/$1-ubyte ]]; then echo "$data/$1-ubyte"; else echo "$data/$1-ubyte.gz"; fi; }

anygpu convert_mnist_data "$(idx train-images-idx3)" "$(idx train-labels-idx1)" mnist_train_lmdb
anygpu convert_mnist_data "$(idx t10k-images-idx3)" "$(idx t10k-labels-idx1)" mnist_test_lmdb

echo "To watch the training, run: tensorboard --logdir $PWD/runs" >&2
anygpu train -solver solver.prototxt --logdir runs/first

anygpu test -model train_test.prototxt -weights "$weights" -iterations "$test_batches" --json

python3 "$examples/save_images.py" mnist "$(idx t10k-images-idx3)" images
anygpu predict -model deploy.prototxt -weights "$weights" --input images/*.pgm \
  --scale 0.00390625 --labels labels.txt --top 2
