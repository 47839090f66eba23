#!/usr/bin/env bash
# Usage: on_lavapipe.sh [--newest | --unchecked] PROGRAM [ARGUMENT...]
# Runs a program on Mesa's software driver as vulkan0. It fails if Khronos's validation layers, with
# their checks of synchronization, report anything.
#   --newest      with conda-forge's driver and layers, which have cooperative matrices
#   --unchecked   without the layers
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../../scripts/common.sh"

skip() {
  echo "Skipped: install $1 to run this check."
  exit 77
}

prefix=/usr
mode=
case $1 in --newest | --unchecked) mode=$1 && shift ;; esac
if [[ $mode == --newest ]]; then
  prefix=$tools_cache/lavapipe
  has micromamba || skip micromamba
  mkdir -p "$tools_cache"
  flock "$prefix.lock" micromamba "$([[ -d $prefix/conda-meta ]] && echo install || echo create)" \
    --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
    'mesa-lavapipe>=26' vulkan-validation-layers
  export VK_LAYER_PATH=$prefix/share/vulkan/explicit_layer.d
  export LD_LIBRARY_PATH=$prefix/lib  # for its newer C++ library
fi

manifests=("$prefix"/share/vulkan/icd.d/lvp_icd*.json)
[[ -f ${manifests[0]} ]] || skip mesa-vulkan-drivers
export VK_DRIVER_FILES=${manifests[0]} ANYGPU_DEVICE=vulkan0
export MESA_SHADER_CACHE_DIR=$tools_cache/mesa-shaders
[[ $mode != --unchecked ]] || exec "$@"

[[ -f $prefix/share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json ]] ||
  skip vulkan-validationlayers
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# Each process starts the log anew, which is why it is a pipe.
mkfifo "$scratch/pipe"
exec 3<>"$scratch/pipe"
cat "$scratch/pipe" >"$scratch/log" 3>&- &
{
  echo "khronos_validation.debug_action = VK_DBG_LAYER_ACTION_LOG_MSG"
  echo "khronos_validation.log_filename = $scratch/pipe"
  echo "khronos_validation.report_flags = error,warn"
  if [[ $mode == --newest ]]; then
    echo "khronos_validation.validate_sync = true"
  else
    echo "khronos_validation.enables = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT"
  fi
} >"$scratch/vk_layer_settings.txt"

status=0
VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation VK_LAYER_SETTINGS_PATH=$scratch "$@" 3>&- || status=$?
exec 3>&-
wait
if [[ -s $scratch/log ]]; then
  head -n 40 "$scratch/log"
  echo "The run under the validation layers was not clean."
  exit 1
fi
exit $status
