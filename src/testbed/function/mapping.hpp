// What a worker maps into its addresses.
#pragma once

#include <dlfcn.h>
#include <sys/mman.h>

#include <cstdio>
#include <memory>
#include <string>

#include "testbed/function/harness/interface.h"
#include "testbed/function/messages.hpp"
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

inline const perceptile_candidate_table& candidate_in(const std::string& shared_object) {
  return *reinterpret_cast<const perceptile_candidate_table* (*)()>(
      load_symbol(shared_object, "perceptile_candidate"))();
}

/// The stream also follows the operands.
inline std::vector<perceptile_slot> slots_for(const std::vector<Operand>& operands, void* stream,
                                              const std::function<std::byte*(int buffer)>& place_of) {
  std::vector<perceptile_slot> slots;
  slots.reserve(operands.size() + 1);
  for (const auto [whole, real, buffer, offset] : operands)
    slots.push_back({whole, real,
                     buffer >= 0                 ? place_of(buffer) + offset
                     : buffer == Operand::stream ? stream
                                                 : nullptr});
  slots.push_back({0, 0, stream});
  return slots;
}

/// For code that is called thousands of times, on inputs that it may complain of.
inline bool silence_output() {
  return std::freopen("/dev/null", "w", stdout) != nullptr &&
         std::freopen("/dev/null", "w", stderr) != nullptr;
}

}  // namespace perceptile::testbed::function
