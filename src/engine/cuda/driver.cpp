#include "engine/cuda/driver.hpp"

#include <dlfcn.h>

namespace perceptile::cuda {
namespace {

/// Whether the driver has the function and the call succeeded. The driver is loaded on demand, so that a
/// program starts without one, and stays loaded, since it has threads of its own.
template <typename... Arguments>
bool call_driver(const char* name, Arguments... arguments) {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NODELETE);
  if (library == nullptr) return false;
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name));
  dlclose(library);
  return function != nullptr && function(arguments...) == 0;
}

}  // namespace

Driver Driver::installed() {
  constexpr int capability_major =
      75;  // CUdevice_attribute's numbers, which a build without cuda.h needs too
  constexpr int capability_minor = 76;
  Driver driver;
  int count = 0;
  if (!call_driver("cuDriverGetVersion", &driver.version) || !call_driver("cuInit", 0U) ||
      !call_driver("cuDeviceGetCount", &count)) {
    return driver;
  }
  for (int index = 0; index < count; ++index) {
    int device = 0;
    int major = 0;
    int minor = 0;
    if (!call_driver("cuDeviceGet", &device, index) ||
        !call_driver("cuDeviceGetAttribute", &major, capability_major, device) ||
        !call_driver("cuDeviceGetAttribute", &minor, capability_minor, device)) {
      break;
    }
    driver.capabilities.push_back(10 * major + minor);
  }
  return driver;
}

bool has_context(int index) {
  int device = 0;
  unsigned flags = 0;
  int active = 0;
  return !call_driver("cuDeviceGet", &device, index) ||
         !call_driver("cuDevicePrimaryCtxGetState", device, &flags, &active) || active != 0;
}

}  // namespace perceptile::cuda
