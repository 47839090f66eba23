#!/usr/bin/env bash
# Usage: examples/cifar10/run.sh DATA FOLDER
# Trains on the six .bin files in DATA, and leaves all results in the new FOLDER.
# The variables ITERATIONS and TEST_BATCHES shorten the run.
set -euo pipefail
# shellcheck source=examples/common.sh
source "$(dirname "$0")/../common.sh"
prepare cifar10 "$@"

anygpu convert_cifar_data "$data" . lmdb
anygpu compute_image_mean cifar10_train_lmdb mean.binaryproto

echo "To watch the training, run: tensorboard --logdir $PWD/runs" >&2
anygpu train -solver solver.prototxt --logdir runs/first

anygpu test -model train_test.prototxt -weights "$weights" -iterations "$test_batches" --json

# CIFAR-10's files are RGB, and so are the databases made from them.
python3 "$examples/save_images.py" cifar10 "$data/test_batch.bin" images
anygpu predict -model deploy.prototxt -weights "$weights" --input images/*.ppm \
  --resize 32 --rgb --mean mean.binaryproto --scale 0.015625 --labels labels.txt --top 2
