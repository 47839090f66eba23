// Discovery against made-up drivers, with the faults that real ones have.
#include "backends/opencl/driver/discovery.h"

#include <cstring>
#include <map>

#include <CL/cl_ext.h>
#include <gtest/gtest.h>

#include "support/text.h"

namespace {

// The bytes of each answer. A question that is not listed is refused.
using Answers = std::map<cl_uint, std::string>;

struct FakePlatform {
  Answers answers;
  std::vector<Answers> devices;
};

std::vector<FakePlatform> platforms;

template <typename Item>
std::string bytes_of(Item item) {
  return {reinterpret_cast<const char*>(&item), sizeof item};
}

cl_int answer(const Answers& answers, cl_uint question, size_t room, void* to, size_t* size) {
  const auto found = answers.find(question);
  if (found == answers.end() || (to != nullptr && room < found->second.size())) {
    return CL_INVALID_VALUE;
  }
  if (to != nullptr) std::memcpy(to, found->second.data(), found->second.size());
  if (size != nullptr) *size = found->second.size();
  return CL_SUCCESS;
}

template <typename Item, typename Id>
cl_int list(std::vector<Item>& items, cl_int if_empty, cl_uint room, Id* ids, cl_uint* count) {
  if (items.empty()) return if_empty;
  for (cl_uint i = 0; i < room; ++i) ids[i] = reinterpret_cast<Id>(&items.at(i));
  if (count != nullptr) *count = static_cast<cl_uint>(items.size());
  return CL_SUCCESS;
}

}  // namespace

cl_int clGetPlatformIDs(cl_uint num_entries, cl_platform_id* ids, cl_uint* count) {
  return list(platforms, CL_PLATFORM_NOT_FOUND_KHR, num_entries, ids, count);
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type /*type*/, cl_uint num_entries,
                      cl_device_id* ids, cl_uint* count) {
  return list(reinterpret_cast<FakePlatform*>(platform)->devices, CL_DEVICE_NOT_FOUND, num_entries,
              ids, count);
}

cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info question, size_t room, void* to,
                         size_t* size) {
  return answer(reinterpret_cast<FakePlatform*>(platform)->answers, question, room, to, size);
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info question, size_t room, void* to,
                       size_t* size) {
  return answer(*reinterpret_cast<Answers*>(device), question, room, to, size);
}

namespace anygpu::opencl {
namespace {

// A GPU that answers everything, except as `changes` say.
Answers card(Answers changes = {}) {
  changes.insert({
      {CL_DEVICE_NAME, "Card"},
      {CL_DEVICE_VENDOR, "Vendor"},
      {CL_DEVICE_VERSION, "OpenCL 1.1"},
      {CL_DRIVER_VERSION, "1"},
      {CL_DEVICE_EXTENSIONS, ""},
      {CL_DEVICE_TYPE, bytes_of<cl_device_type>(CL_DEVICE_TYPE_GPU)},
      {CL_DEVICE_HOST_UNIFIED_MEMORY, bytes_of<cl_bool>(CL_FALSE)},
      {CL_DEVICE_GLOBAL_MEM_SIZE, bytes_of(cl_ulong{3} << 30U)},
      {CL_DEVICE_MAX_MEM_ALLOC_SIZE, bytes_of(cl_ulong{768} << 20U)},
      {CL_DEVICE_LOCAL_MEM_SIZE, bytes_of<cl_ulong>(32768)},
      {CL_DEVICE_MAX_COMPUTE_UNITS, bytes_of<cl_uint>(24)},
      {CL_DEVICE_MAX_WORK_GROUP_SIZE, bytes_of<size_t>(256)},
      {CL_DEVICE_MAX_WORK_ITEM_SIZES, bytes_of(std::array<size_t, 3>{256, 256, 64})},
      {CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, bytes_of<cl_uint>(1)},
  });
  return changes;
}

FakePlatform platform(const std::string& name, std::vector<Answers> devices) {
  return {{{CL_PLATFORM_NAME, name}}, std::move(devices)};
}

DeviceInfo info_of_card(Answers changes) {
  platforms = {platform("Driver", {card(std::move(changes))})};
  return discover().devices.at(0).info;
}

std::string problems() {
  return join(discover().problems, "; ");
}

TEST(Discovery, GoesOnPastWhatFailsAndKeepsTheIds) {
  platforms = {platform("Empty", {}), FakePlatform{}, platform("Mixed", {Answers{}, card()})};
  const Discovery discovery = discover();
  ASSERT_EQ(discovery.devices.size(), 1U);
  EXPECT_EQ(describe(discovery.devices[0].info), "opencl2:1 Card (GPU, 3 GiB)");
  EXPECT_EQ(discovery.problems.size(), 3U);
}

TEST(Discovery, ReadsLongNamesWithoutTheirPadding) {
  const std::string name(5000, 'x');
  EXPECT_EQ(info_of_card({{CL_DEVICE_NAME, "   " + name + std::string(9, '\0')}}).name, name);
}

TEST(Discovery, UsesDefaultsForQuestionsThatADriverRefuses) {
  Answers answers = card();
  answers.erase(CL_DEVICE_HOST_UNIFIED_MEMORY);
  answers.erase(CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT);
  platforms = {platform("Driver", {answers})};
  EXPECT_EQ(discover().devices.at(0).info.vector_width, 1);
}

TEST(Discovery, ObeysTheSmallerLimitOnGroups) {
  const auto narrow = bytes_of(std::array<size_t, 3>{128, 1, 1});
  EXPECT_EQ(info_of_card({{CL_DEVICE_MAX_WORK_ITEM_SIZES, narrow}}).max_group_size, 128);
  EXPECT_EQ(info_of_card({{CL_DEVICE_MAX_WORK_GROUP_SIZE, bytes_of<size_t>(64)}}).max_group_size,
            64);
}

TEST(Discovery, LearnsTheWarpSizeWhereAnExtensionTellsIt) {
  const auto warp_size = [](const char* extension, cl_uint question, cl_uint size) {
    return info_of_card({{CL_DEVICE_EXTENSIONS, extension}, {question, bytes_of(size)}}).warp_size;
  };
  EXPECT_EQ(warp_size("cl_nv_device_attribute_query", CL_DEVICE_WARP_SIZE_NV, 32), 32);
  EXPECT_EQ(warp_size("cl_amd_device_attribute_query", CL_DEVICE_WAVEFRONT_WIDTH_AMD, 64), 64);
  EXPECT_EQ(warp_size("cl_amd_device_attribute_query", CL_DEVICE_WARP_SIZE_NV, 32), 0);
  EXPECT_EQ(warp_size("cl_khr_fp64", CL_DEVICE_WARP_SIZE_NV, 32), 0);
}

TEST(Discovery, ReadsEachVendorsFormOfThePciAddress) {
  const auto address = [](const char* extension, Answers answers) {
    answers[CL_DEVICE_EXTENSIONS] = extension;
    platforms = {platform("Driver", {card(std::move(answers))})};
    return discover().devices.at(0).pci_address;
  };
  EXPECT_EQ(address("cl_khr_pci_bus_info", {{0x410F, bytes_of(std::array{1, 0x2a, 3, 4})}}),
            "0001:2a:03.4");
  EXPECT_EQ(address("cl_nv_device_attribute_query",
                    {{0x4008, bytes_of(0x2a)}, {0x4009, bytes_of(3 * 8 + 4)}}),
            "0000:2a:03.4");
  EXPECT_EQ(address("cl_amd_device_attribute_query",
                    {{0x4037, bytes_of(1) + std::string(17, '\0') + "\x2a\x03\x04"}}),
            "0000:2a:03.4");
  EXPECT_EQ(address("cl_khr_pci_bus_info", {}), "");
}

// Android has no loader, and each vendor keeps its library somewhere else.
TEST(Discovery, ReportsEveryLibraryThatItTried) {
  const DriverReport report =
      probe({Driver::Kind::system, {"libabsent.so", "/vendor/lib64/libhidden.so"}, {}, {}});
  ASSERT_EQ(report.problems.size(), 1U);
  EXPECT_TRUE(contains_ignoring_case(report.problems[0], "cannot be used: libabsent.so"))
      << report.problems[0];
  EXPECT_TRUE(contains_ignoring_case(report.problems[0], "; /vendor/lib64/libhidden.so"))
      << report.problems[0];
}

TEST(Discovery, TellsAMissingDriverFromOneWithoutDevices) {
  platforms = {};
  EXPECT_EQ(problems(), "an OpenCL loader is installed, but no driver is registered");
  platforms = {platform("Clover", {})};
  EXPECT_EQ(problems(), "the preloaded OpenCL library: Clover lists no device");
}

}  // namespace
}  // namespace anygpu::opencl
