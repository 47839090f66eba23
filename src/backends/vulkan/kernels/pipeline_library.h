#pragma once

#include <map>
#include <mutex>

#include "backends/vulkan/context.h"
#include "backends/vulkan/kernels/spirv.h"
#include "codegen/variants.h"
#include "device/disk_cache.h"

namespace anygpu::vulkan {

using codegen::Launch;

struct Pipeline {
  std::shared_ptr<const Context> context;
  Handle<VkPipeline> handle;
  std::string refusal = {};  // why there is no handle
};

// A launch's pipeline, by its name.
using Pipelines = std::map<std::string, std::shared_ptr<const Pipeline>>;

// The pipelines that have been built for one device. Each comes from memory, else from the disk
// cache, else from the compilers. It is thread-safe.
class PipelineLibrary {
 public:
  PipelineLibrary(std::shared_ptr<const Context> context, const DeviceInfo& device);

  // Adds the launches' pipelines, also those that the driver refuses. An interruption waits only
  // for the ones that have begun.
  void build(const std::vector<Launch>& launches, Pipelines& pipelines);

  const codegen::SourceFiles& source_files() const { return files_; }

 private:
  Pipeline pipeline_for(const Launch& launch) const;

  std::shared_ptr<const Context> context_;
  codegen::SourceFiles files_;
  DiskCache shaders_;
  DiskCache machine_code_;
  std::mutex mutex_;
  Pipelines built_;
};

// `cache` may be null.
Handle<VkPipeline> create_pipeline(const Context& context, const Spirv& spirv, int subgroup_size,
                                   VkPipelineCache cache);

}  // namespace anygpu::vulkan
