#include "perceptile/kernel.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <string>
#include <utility>

#include "engine/abi/descriptor.hpp"
#include "engine/abi/launch_counter.hpp"
#include "perceptile/error.hpp"

namespace perceptile {
namespace {

/// Fields are only ever added at the end, where 0 keeps the earlier meaning. An object has those of the
/// header that it was built with.
perceptile_kernel read_descriptor(const void* address) {
  Dl_info object{};
  void* symbol = nullptr;
  if (dladdr1(address, &object, &symbol, RTLD_DL_SYMENT) == 0 || symbol == nullptr)
    throw Error("its descriptor has no size");
  perceptile_kernel descriptor{};
  std::memcpy(&descriptor, address,
              std::min<std::size_t>(static_cast<const ElfW(Sym)*>(symbol)->st_size, sizeof descriptor));
  return descriptor;
}

}  // namespace

struct Kernel::State {
  std::shared_ptr<void> library;
  std::string name;
  perceptile_kernel descriptor{};
  Runs runs{};
  std::atomic<std::int64_t> launches = 0;
};

Kernel::Kernel(const perceptile_kernel& descriptor, Runs runs) : state_(std::make_shared<State>()) {
  abi::check_descriptor(descriptor);
  state_->name = descriptor.name;
  state_->descriptor = descriptor;
  state_->descriptor.name = state_->name.c_str();
  state_->runs = runs;
}

Kernel Kernel::load(const std::filesystem::path& shared_object) {
  try {
    // A bare name would be looked for among the system's libraries.
    void* handle = dlopen(("." / shared_object).c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr) throw Error(dlerror());  // NOLINT(concurrency-mt-unsafe): each thread has its own
    std::shared_ptr<void> library(handle, dlclose);
    const void* descriptor = dlsym(handle, "perceptile_exported_kernel");
    if (descriptor == nullptr) throw Error("it does not export perceptile_exported_kernel");
    Kernel kernel(read_descriptor(descriptor),
                  dlsym(handle, "perceptile_shim") != nullptr ? Runs::on_host : Runs::on_gpu);
    kernel.state_->library = std::move(library);
    return kernel;
  } catch (const Error& error) {
    throw Error("cannot load the kernel '" + shared_object.string() + "': " + error.what());
  }
}

const perceptile_kernel& Kernel::descriptor() const { return state_->descriptor; }
Kernel::Runs Kernel::runs() const { return state_->runs; }
std::int64_t Kernel::launches() const { return state_->launches; }

void LaunchCounter::add(const Kernel& kernel, std::int64_t launches) { kernel.state_->launches += launches; }

}  // namespace perceptile
