// The checked build's record of who last touched each word of global and shared memory.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "order.hpp"
#include "scheduler.hpp"

namespace perceptile::shim {

/// The latest access of a kind, and the oldest that may still be under way beside it.
using Accesses = std::array<Stamp, 2>;

struct Cell {
  Accesses writes;
  Accesses reads;
};

enum class Space { buffer, device_variable, shared_variable, dynamic_shared };

struct Region {
  Span span;
  Space space = Space::buffer;
  const char* name = "";  ///< of a variable
  bool written = false;   ///< from the start
  unsigned shift = 2;     ///< a cell covers 4 bytes until an access is narrower
  std::vector<Cell> cells{};

  [[nodiscard]] bool is_shared() const { return space >= Space::shared_variable; }
};

void track_buffer(void* data, std::size_t bytes, int written);
void forget_buffers();
void forget_buffers_in(Span span);
void track_variable(Span span, const char* name);

/// Comes before the access, by a kernel or by the host code around it.
void check_access(const volatile void* pointer, std::size_t bytes, Access access, const void* caller);
/// The same for a copy or a fill by the runtime. False after a fault.
bool check_transfer(const void* pointer, std::size_t bytes, Access access);

/// Judges the accesses that depend on the values stored. Due before another thread runs or the order changes.
void settle_accesses();
void drop_accesses();

}  // namespace perceptile::shim
