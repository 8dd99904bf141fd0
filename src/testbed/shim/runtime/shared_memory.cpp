#include "shared_memory.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace perceptile::shim {
namespace {

constexpr std::size_t slot_bytes = std::size_t{256} * 1024;
constexpr std::size_t slot_count = 256;
constexpr std::size_t margin_bytes = std::size_t{16} * 1024;

struct Variable {
  Region region;
  std::uint64_t filled_for = 0;  ///< a block's serial number
  bool at_file_scope = false;
};

alignas(1024) std::array<std::array<char, slot_bytes>, slot_count> slots;
constinit std::array<Variable, slot_count> variables;  // the first is the dynamic memory
std::size_t variable_count = 1;
std::uint64_t block_serial = 0;
std::size_t static_bytes = 0;
std::size_t static_limit = 0;

/// Staggered over the cache's sets.
char* slot_data(std::size_t slot) { return slots[slot].data() + margin_bytes + slot % 4 * 1024; }

std::size_t slot_of(std::uintptr_t address) {
  return (address - reinterpret_cast<std::uintptr_t>(slots.data())) / slot_bytes;
}

/// All ones is a NaN in every floating-point format.
void fill(std::size_t slot) {
  std::memset(slot_data(slot), 0xff, variables[slot].region.span.bytes);
  variables[slot].filled_for = block_serial;
}

}  // namespace

void configure_shared(std::size_t dynamic_bytes, std::size_t limit) {
  Region& region = variables[0].region;
  if (region.span.bytes != dynamic_bytes || !region.is_shared())
    region = {{slot_data(0), dynamic_bytes}, Space::dynamic_shared};
  static_limit = std::min<std::size_t>(limit - dynamic_bytes, default_shared_bytes);
}

void reset_shared() {
  ++block_serial;
  static_bytes = 0;
  for (std::size_t slot = 0; slot < variable_count; ++slot) {
    if (slot == 0 || variables[slot].at_file_scope) fill(slot);
  }
}

Region* shared_region_near(std::uintptr_t address) {
  const std::size_t slot = slot_of(address);
  return slot < slot_count ? &variables[std::min(slot, variable_count - 1)].region : nullptr;
}

void* dynamic_shared() noexcept { return slot_data(0); }

void* place_shared(std::size_t bytes, const char* name) noexcept {
  if (variable_count == slot_count)
    fail(Fault::trap, "declares more shared variables than the host shim holds");
  const std::size_t slot = variable_count++;
  // A larger one fails when it is used.
  variables[slot].region = {
      {slot_data(slot), std::min<std::size_t>(bytes, max_shared_bytes)}, Space::shared_variable, name};
  variables[slot].at_file_scope = !running.on_device;
  return slot_data(slot);
}

bool use_shared(const volatile void* variable) noexcept {
  const std::size_t slot = slot_of(reinterpret_cast<std::uintptr_t>(variable));
  if (variables[slot].filled_for == block_serial || !running.on_device) return true;
  static_bytes += variables[slot].region.span.bytes;
  if (static_bytes > static_limit) refuse_launch(cudaErrorInvalidValue);
  fill(slot);
  return true;
}

}  // namespace perceptile::shim
