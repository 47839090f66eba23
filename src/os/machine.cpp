#include "os/machine.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <thread>

#ifdef _WIN32
#include <windows.h>
#else
#include <pwd.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>
#endif
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "os/process.h"
#include "support/text.h"

namespace anygpu::os {

std::string host_name() {
#ifdef _WIN32
  return environment("COMPUTERNAME").value_or("localhost");
#else
  std::array<char, 256> name{};
  return gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "localhost";
#endif
}

std::string user_name() {
#ifdef _WIN32
  return environment("USERNAME").value_or("");
#else
  const passwd* user = getpwuid(getuid());
  return user != nullptr ? user->pw_name : "";
#endif
}

std::string processor_name() {
#ifdef __x86_64__
  constexpr unsigned kFirstBrandLeaf = 0x80000002;
  std::string name;
  for (unsigned leaf = kFirstBrandLeaf; leaf < kFirstBrandLeaf + 3; ++leaf) {
    std::array<unsigned, 4> words{};
    if (__get_cpuid(leaf, words.data(), &words[1], &words[2], &words[3]) == 0) return "x86-64";
    name.append(reinterpret_cast<const char*>(words.data()), sizeof(words));
  }
  return trimmed(name);
#elif defined(__aarch64__)
  return "Arm64";
#else
  return "processor";
#endif
}

int64_t memory_bytes() {
#ifdef _WIN32
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof(status);
  GlobalMemoryStatusEx(&status);
  return static_cast<int64_t>(status.ullTotalPhys);
#else
  return int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
#endif
}

int usable_processors() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

void prefer_huge_pages([[maybe_unused]] void* start, [[maybe_unused]] int64_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr size_t kHugePage = size_t{2} << 20U;
  auto room = static_cast<size_t>(bytes);
  if (std::align(kHugePage, kHugePage, start, room) != nullptr) {
    madvise(start, room / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
#endif
}

}  // namespace anygpu::os
