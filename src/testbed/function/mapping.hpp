// What a worker maps into its addresses.
#pragma once

#include <dlfcn.h>
#include <sys/mman.h>

#include <memory>
#include <string>

#include "testbed/worker/device.hpp"

namespace perceptile::testbed::function {

/// Zeros that cost nothing until they are touched.
inline std::shared_ptr<std::byte> map_zeros(std::size_t bytes, int protection = PROT_READ | PROT_WRITE) {
  void* start = mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED)
    throw DeviceFault(Failure::machine, "it cannot reserve addresses; is `ulimit -v` set?");
  return {static_cast<std::byte*>(start), [=](std::byte* memory) { munmap(memory, bytes); }};
}

/// The dynamic linker found no definition for a symbol that a shared object needs.
struct UndefinedSymbol : Error {
  UndefinedSymbol(const std::string& message, std::string_view name) : Error(message), symbol(name) {}
  std::string symbol;
};

/// The object stays loaded. Null if it lacks the symbol.
inline void* load_symbol(const std::string& shared_object, const char* name) {
  void* handle = dlopen(shared_object.c_str(), RTLD_NOW);
  if (handle == nullptr) {
    std::string why = dlerror();
    if (why.starts_with(shared_object)) why.erase(0, shared_object.size() + 2);
    constexpr std::string_view undefined = "undefined symbol: ";  // glibc gives this in no other form
    if (why.starts_with(undefined)) throw UndefinedSymbol(why, why.substr(undefined.size()));
    throw Error(why);
  }
  return dlsym(handle, name);
}

}  // namespace perceptile::testbed::function
