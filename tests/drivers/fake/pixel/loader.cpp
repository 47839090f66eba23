// Like the library of a Pixel phone, this exports no OpenCL function. It hands out the fake
// driver's.
#include <dlfcn.h>

namespace {

void* driver = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the phone's names
extern "C" void enableOpenCL() {
  driver = dlopen(FAKE_DRIVER, RTLD_NOW | RTLD_LOCAL);
}

extern "C" void* loadOpenCLPointer(const char* name) {
  return driver != nullptr ? dlsym(driver, name) : nullptr;
}
// NOLINTEND(readability-identifier-naming)
