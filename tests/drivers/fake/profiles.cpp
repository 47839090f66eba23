#include <array>

#include "settings.h"

namespace fake {
namespace {

constexpr const char* kPlainGpu =
    "platform=Fake OpenCL,name=Fake "
    "GPU,vendor=Fake,vendor_id=0xfa4e,driver=1.0,type=gpu,clock=1000,"
    "c_version=1.2,fp64=0,unified=0,units=8,vector_width=1,memory=4096,max_buffer=1024,"
    "local_memory=32,local_type=local,group=256,buffers=24,pci_query=khr,pci_bus=1";

constexpr const char* kCpu =
    "name=Intel(R) Xeon(R) CPU E5-1650 v2 @ 3.50GHz,vendor=Intel,vendor_id=0xffffffff,type=cpu,"
    "fp64=1,unified=1,units=12,vector_width=8,memory=16384,max_buffer=4096,local_type=global,"
    "group=128,barrier_group=1,pci_query=none";

struct Profile {
  const char* name;
  const char* words;
};

constexpr std::array<Profile, 6> kProfiles = {{
    {"rx580",
     "platform=Clover,name=AMD Radeon RX 580 Series (polaris10),vendor=AMD,vendor_id=0x1002,"
     "driver=22.3.6,c_version=1.1,fp64=1,units=36,memory=8192,max_buffer=4095,simd=64,"
     "pci_query=none"},
    {"d500",
     "platform=Apple,name=AMD Radeon HD - FirePro D500 Compute Engine,vendor=AMD,"
     "vendor_id=0x1021c00,driver=1.2,clock=150,fp64=1,units=24,memory=3072,max_buffer=768,simd=64,"
     "pci_query=none,cpu_first,twins,broken_fill"},
    {"apple_cpu", kCpu},
    {"m1",
     "platform=Apple,name=Apple M1,vendor=Apple,vendor_id=0x1027f00,driver=1.2 1.0,unified=1,"
     "memory=5461,simd=32,pci_query=none,fast_events,broken_fill"},
    {"hd530",
     "platform=Intel(R) OpenCL HD Graphics,name=Intel(R) HD Graphics 530,"
     "vendor=Intel(R) Corporation,vendor_id=0x8086,driver=22.43.24595,fp64=1,unified=1,units=24,"
     "memory=6400,max_buffer=1638,local_memory=64,simd=32,pci_bus=0,pci_slot=2,"
     "extensions=cl_intel_subgroups cl_intel_required_subgroup_size"},
    {"mali",
     "platform=ARM Platform,name=Mali-G76,vendor=ARM,vendor_id=0x72110000,unified=1,units=10,"
     "vector_width=4,local_type=global,group=384,kernel_group=64,simd=8,pci_query=none"},
}};

}  // namespace

std::vector<Settings> devices_for(const std::string& words) {
  Settings card = Settings().add(kPlainGpu).add(words);
  for (const Profile& profile : kProfiles) {
    if (card.has(profile.name)) card.add(profile.words).add(words);
  }
  std::vector<Settings> devices;
  if (card.has("cpu_first")) devices.push_back(Settings(card).add(kCpu));
  devices.push_back(card);
  if (card.has("twins")) {
    devices.push_back(card.add("pci_bus=" + std::to_string(card.number("pci_bus") + 1)));
  }
  return devices;
}

}  // namespace fake
