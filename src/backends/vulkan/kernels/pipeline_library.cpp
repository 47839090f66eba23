#include "backends/vulkan/kernels/pipeline_library.h"

#include <cstring>

#include "device/debugging.h"
#include "os/machine.h"
#include "support/error.h"
#include "support/interruption.h"
#include "support/parallel.h"

namespace anygpu::vulkan {
namespace {

constexpr size_t kMostPipelines = 1024;

codegen::SourceFiles source_files_for(const Context& context, const DeviceInfo& device) {
  codegen::glsl::Features features = context.physical().features;
  features.has_narrow_storage = device.has_narrow_storage;
  return {codegen::glsl::prelude(features), ".comp"};
}

Spirv cached_spirv(const DiskCache& cache, const std::string& source) {
  if (const std::optional<std::string> bytes = cache.find(source)) {
    Spirv words(bytes->size() / sizeof(uint32_t));
    std::memcpy(words.data(), bytes->data(), words.size() * sizeof(uint32_t));
    return words;
  }
  Spirv words = compile_glsl(source);
  cache.store(source,
              {reinterpret_cast<const char*>(words.data()), words.size() * sizeof words[0]});
  return words;
}

std::string content_of(const Context& context, VkPipelineCache cache) {
  size_t size = 0;
  api().vkGetPipelineCacheData(context.device(), cache, &size, nullptr);
  std::string bytes(size, '\0');
  const VkResult result =
      api().vkGetPipelineCacheData(context.device(), cache, &size, bytes.data());
  return result == VK_SUCCESS ? bytes.substr(0, size) : "";
}

}  // namespace

Handle<VkPipeline> create_pipeline(const Context& context, const Spirv& spirv, int subgroup_size,
                                   VkPipelineCache cache) {
  const Handle<VkShaderModule> module =
      context.create(api().vkCreateShaderModule, api().vkDestroyShaderModule,
                     {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                      .codeSize = spirv.size() * sizeof spirv[0],
                      .pCode = spirv.data()},
                     "vkCreateShaderModule");
  VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = module.get(),
                .pName = "main"},
      .layout = context.pipeline_layout()};
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfoEXT subgroups{
      VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO_EXT, nullptr,
      static_cast<uint32_t>(subgroup_size)};
  if (subgroup_size > 0) {
    info.stage.pNext = &subgroups;
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT_EXT;
  }
  VkPipeline pipeline = nullptr;
  context.check(
      api().vkCreateComputePipelines(context.device(), cache, 1, &info, nullptr, &pipeline),
      "vkCreateComputePipelines");
  return {pipeline, {context.device(), api().vkDestroyPipeline}};
}

PipelineLibrary::PipelineLibrary(std::shared_ptr<const Context> context, const DeviceInfo& device)
    : context_(std::move(context)),
      files_(source_files_for(*context_, device)),
      shaders_(cache_folder("kernels"), compiler_version()),
      machine_code_(cache_folder("kernels"), compiler_version() + device_and_driver(device)) {}

// Each kernel has a VkPipelineCache of its own, so a start reads only what it needs. A driver
// ignores one that is stale.
Pipeline PipelineLibrary::pipeline_for(const Launch& launch) const {
  files_.show(launch);
  const std::string source = files_.prelude + launch.source;
  try {
    const std::string stored = machine_code_.find(source).value_or("");
    const Handle<VkPipelineCache> cache =
        context_->create(api().vkCreatePipelineCache, api().vkDestroyPipelineCache,
                         {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                          .initialDataSize = stored.size(),
                          .pInitialData = stored.data()},
                         "vkCreatePipelineCache");
    Pipeline pipeline{context_, create_pipeline(*context_, cached_spirv(shaders_, source),
                                                launch.subgroup_size, cache.get())};
    if (stored.empty()) machine_code_.store(source, content_of(*context_, cache.get()));
    return pipeline;
  } catch (const TooLarge&) {
    throw;  // no other variant helps a device that is full
  } catch (const Error& error) {
    return {context_, nullptr, error.what()};
  }
}

void PipelineLibrary::build(const std::vector<Launch>& launches, Pipelines& pipelines) {
  std::vector<const Launch*> missing;
  {
    const std::lock_guard lock(mutex_);
    if (built_.size() > kMostPipelines) built_.clear();  // those in use have other owners
    for (const Launch& launch : launches) {
      if (launch.callee || pipelines.contains(launch.name)) continue;
      const auto known = built_.find(launch.name);
      pipelines[launch.name] = known != built_.end() ? known->second : nullptr;
      if (known == built_.end()) missing.push_back(&launch);
    }
  }
  std::atomic<bool> is_abandoned = false;
  parallel_for(missing.size(), os::usable_processors(), [&](size_t index) {
    if (is_abandoned) return;
    try {
      allow_interruption();
      auto pipeline = std::make_shared<const Pipeline>(pipeline_for(*missing[index]));
      const std::lock_guard lock(mutex_);
      built_[missing[index]->name] = pipelines.at(missing[index]->name) = std::move(pipeline);
    } catch (...) {
      is_abandoned = true;
      throw;
    }
  });
  if (!missing.empty()) report_milestone(fmt::format("built {} pipelines", missing.size()));
}

}  // namespace anygpu::vulkan
