// What a worker maps into its addresses.
#pragma once

#include <dlfcn.h>
#include <sys/mman.h>

#include <memory>
#include <string>

#include "perceptile/error.hpp"

namespace perceptile::testbed::bundle {

/// Zeros that cost nothing until they are touched.
inline std::shared_ptr<std::byte> map_zeros(std::size_t bytes, int protection = PROT_READ | PROT_WRITE) {
  void* start = mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) throw Error("the worker cannot reserve addresses");
  return {static_cast<std::byte*>(start), [=](std::byte* memory) { munmap(memory, bytes); }};
}

/// The object stays loaded. Null if it lacks the symbol.
inline void* load_symbol(const std::string& shared_object, const char* name) {
  void* handle = dlopen(shared_object.c_str(), RTLD_NOW);
  if (handle == nullptr) {
    const std::string_view why = dlerror();
    throw Error(std::string(why.starts_with(shared_object) ? why.substr(shared_object.size() + 2) : why));
  }
  return dlsym(handle, name);
}

}  // namespace perceptile::testbed::bundle
