#!/usr/bin/env bash
# Usage: mesa.sh [--radv FAMILY] PROGRAM [ARGUMENT...]
# Runs a program on an AMD card that is not there, with Debian 13's Mesa: on an RX 580 with rusticl,
# or on a card of that family with RADV. The compiler works and prints what each kernel needs. No
# kernel runs.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../../scripts/common.sh"
# shellcheck source=scripts/debian13.sh
source "$root/scripts/debian13.sh"

libraries=/usr/lib/x86_64-linux-gnu
export MESA_SHADER_CACHE_DISABLE=true ANYGPU_CACHE_DIR=/dev/null
if [[ $1 == --radv ]]; then
  mesa=$tools_cache/radv preloaded=
  debian13_unpack "$mesa" mesa-vulkan-drivers
  manifests=("$mesa"/usr/share/vulkan/icd.d/radeon_icd*.json)
  export VK_DRIVER_FILES=${manifests[0]#"$mesa"} OCL_ICD_VENDORS=/dev/null
  export RADV_FORCE_FAMILY=$2 RADV_DEBUG=shaderstats
  shift 2
else
  mesa=$tools_cache/mesa preloaded=libamdgpu_noop_drm_shim.so
  debian13_unpack "$mesa" mesa-opencl-icd mesa-drm-shim
  export OCL_ICD_VENDORS=$libraries/libRusticlOpenCL.so.1 RUSTICL_ENABLE=radeonsi
  export AMDGPU_GPU_ID=polaris10 AMD_DEBUG=cs,asm,stats
fi

# Mesa opens files by their full names, so its folder becomes /usr. Our own libraries come second.
exec bwrap --ro-bind "$mesa/usr" /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64 \
  --ro-bind $libraries /ours --ro-bind /etc /etc --ro-bind /sys /sys --proc /proc --dev /dev \
  --bind "${TMPDIR:-/tmp}"{,} --ro-bind "$root"{,} --ro-bind "$(realpath "$1")"{,} \
  --setenv LD_LIBRARY_PATH $libraries:/ours --setenv LD_PRELOAD "$preloaded" "$@"
