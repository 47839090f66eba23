#!/usr/bin/env bash
# Usage: mesa.sh PROGRAM [ARGUMENT...]
# Runs a program on an RX 580 that is not there, with Debian 13's rusticl. Its compiler works and
# prints what each kernel needs. No kernel runs.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../../scripts/common.sh"
# shellcheck source=scripts/debian13.sh
source "$root/scripts/debian13.sh"

mesa=$tools_cache/mesa
debian13_unpack "$mesa" mesa-opencl-icd mesa-drm-shim
libraries=/usr/lib/x86_64-linux-gnu
export OCL_ICD_VENDORS=$libraries/libRusticlOpenCL.so.1 RUSTICL_ENABLE=radeonsi AMDGPU_GPU_ID=polaris10
export AMD_DEBUG=cs,asm,stats MESA_SHADER_CACHE_DISABLE=true ANYGPU_CACHE_DIR=/dev/null

# Mesa opens files by their full names, so its folder becomes /usr. Our own libraries come second.
exec bwrap --ro-bind "$mesa/usr" /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64 \
  --ro-bind $libraries /ours --ro-bind /etc /etc --ro-bind /sys /sys --proc /proc --dev /dev \
  --bind "${TMPDIR:-/tmp}"{,} --ro-bind "$root"{,} --ro-bind "$(realpath "$1")"{,} \
  --setenv LD_LIBRARY_PATH $libraries:/ours --setenv LD_PRELOAD libamdgpu_noop_drm_shim.so "$@"
