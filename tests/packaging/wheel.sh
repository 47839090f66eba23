#!/usr/bin/env bash
# Usage: wheel.sh [PIP_WHEEL_FLAG...]
# Builds the wheel, and uses it from a new virtual environment outside the checkout.
set -euo pipefail
checkout=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

scripts/wheel "$scratch/wheels" "$@"
cd "$scratch"
test "$(stat -c %s wheels/*.whl)" -le 40000000
python3 -m venv environment
environment/bin/pip install --quiet --disable-pip-version-check wheels/*.whl

package=$(echo environment/lib/python*/site-packages/anygpu)
for file in py.typed _core/functions.pyi _pycaffe.pyi _summary.pyi messages.binpb; do test -f "$package/$file"; done
# What it does not bring must be the C and C++ libraries, or zlib, which manylinux counts among them.
if ldd "$package"/_{core,pycaffe,summary}.*.so "$package/bin/anygpu" | grep ' => ' | grep -v anygpu.libs |
  grep -vE '^\s*lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+|z)\.so'; then
  echo "The wheel needs these from the system."
  exit 1
fi

environment/bin/anygpu run "$checkout/examples/arrays/spirals.py"
# It has no MPI, and must not train as several lone copies.
echo 'net_param { layer { name: "x" type: "Input" top: "x" } } lr_policy: "fixed"' >solver
if OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=2 environment/bin/anygpu train -solver solver 2>log; then
  exit 1
fi
grep "built without MPI" log
environment/bin/anygpu demo fashion-mnist --iterations 100

environment/bin/pip install --quiet --disable-pip-version-check --force-reinstall --no-deps "git+file://$checkout"
environment/bin/anygpu run "$checkout/examples/arrays/spirals.py"
