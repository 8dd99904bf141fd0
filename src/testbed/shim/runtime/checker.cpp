#include "checker.hpp"

#include <algorithm>
#include <cstring>

#include "sanitizer.hpp"
#include "shared_memory.hpp"

// The linker's bounds of this shared object, which holds constants that AddressSanitizer is not told of.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[], _end[];

namespace perceptile::shim {
namespace {

/// An access to one cell that matters only if the cell's value changes. Two kinds do: a write that meets
/// another thread's access, since equal values make no race; and every read, since GCC leaves out the check
/// of a store that follows a load from the same address, as in `count[i] += 1`.
struct Watch {
  Region* region;
  const char* data;
  const void* caller;
  std::uint32_t value;
  std::uint32_t bytes;
  Stamp rival;  ///< none for a read
};

std::vector<Region> buffers;
constinit std::vector<Region> device_variables;
std::vector<Watch> watches;

std::uintptr_t address_of(const void* data) { return reinterpret_cast<std::uintptr_t>(data); }

std::uint32_t value_at(const char* data, std::uint32_t bytes) {
  std::uint32_t value = 0;
  if (bytes == sizeof value) {
    std::memcpy(&value, data, sizeof value);  // the usual case, as one load
  } else {
    std::memcpy(&value, data, bytes);
  }
  return value;
}

Region* region_holding(std::vector<Region>& regions, std::uintptr_t address) {
  for (Region& region : regions) {
    if (region.span.holds(address)) return &region;
  }
  return nullptr;
}

const Region& buffer_nearest(std::uintptr_t address) {
  return *std::ranges::min_element(buffers, {}, [&](const Region& buffer) {
    return address < buffer.span.start ? buffer.span.start - address : address - buffer.span.end();
  });
}

std::string verb(Access access) {
  return access == Access::read ? "reads" : access == Access::write ? "writes" : "atomically updates";
}

std::string byte_of(const Region& region, const char* data) {
  const std::string size = std::to_string(region.span.bytes) + " bytes";
  const std::string offset = std::to_string(static_cast<std::intptr_t>(address_of(data) - region.span.start));
  const std::string name = region.name;
  constexpr std::array spaces{"a global buffer", "the variable ", "the shared variable ",
                              "dynamic shared memory"};
  return "byte " + offset + " of " + spaces[static_cast<int>(region.space)] +
         name.substr(0, name.find("_shim_")) + " (" + size + ")";
}

std::string out_of_bounds(const Region& region, const char* data, std::size_t bytes, Access access) {
  return verb(access) + " " + std::to_string(bytes) + " bytes out of bounds, from " + byte_of(region, data);
}

[[noreturn]] void fail_with_race(const Region& region, const char* data, Access access, Stamp rival,
                                 const void* caller) {
  const std::string who = thread_name(static_cast<int>(rival.thread));
  fail(Fault::racecheck,
       verb(access) + " " + byte_of(region, data) + ", which " +
           (order::in_this_block(rival) ? who + " " + verb(rival.access) + " with no barrier between them"
                                        : who + " of " + block_name(order::block_of(rival)) + " " +
                                              verb(rival.access) + " in the same launch"),
       caller);
}

/// The cell of the first byte. Afterwards the range is a whole number of cells.
Cell* cells_for(Region& region, const char* data, std::size_t bytes) {
  const std::size_t offset = address_of(data) - region.span.start;
  if (region.cells.empty()) region.cells.resize((region.span.bytes >> region.shift) + 1);
  while (((offset | bytes) & ((1U << region.shift) - 1)) != 0) {
    std::vector<Cell> halves(2 * region.cells.size());
    for (std::size_t i = 0; i < halves.size(); ++i) halves[i] = region.cells[i / 2];
    region.cells = std::move(halves);
    --region.shift;
  }
  return &region.cells[offset >> region.shift];
}

void remember(Accesses& accesses, Stamp stamp) {
  if (order::plainly_precedes(accesses[1])) accesses[1] = accesses[0];
  accesses[0] = stamp;
}

/// A loop around atomicCAS starts from a plain read, and is right whatever that returns.
bool may_overlap(Stamp earlier, Access access) {
  if (access == Access::read) return earlier.access == Access::compare_and_swap;
  if (earlier.access == Access::read) return access == Access::compare_and_swap;
  // The block that counts last resets the counter.
  return earlier.is_atomic() && (access != Access::write || order::atomic_since(earlier));
}

Stamp rival_in(const Cell& cell, Access access) {
  const auto races = [&](Stamp earlier) {
    return !order::precedes(earlier) && !may_overlap(earlier, access);
  };
  for (const Stamp earlier : cell.writes) {
    if (!order::plainly_precedes(earlier) && races(earlier)) return earlier;
  }
  if (access == Access::read) return {};
  for (const Stamp earlier : cell.reads) {
    if (!order::plainly_precedes(earlier) && races(earlier)) return earlier;
  }
  return {};
}

void touch(Region& region, const char* data, std::size_t bytes, Access access, const void* caller) {
  Cell* cell = cells_for(region, data, bytes);
  const std::uint32_t step = 1U << region.shift;
  const Stamp stamp = order::stamp(access);
  for (const char* end = data + bytes; data != end; data += step, ++cell) {
    if (access == Access::read && cell->reads[0] == stamp) continue;
    if (region.is_shared() && !order::in_this_block(cell->writes[0])) *cell = {};
    if (access != Access::write && !region.written && cell->writes[0].time == 0) {
      fail(Fault::initcheck, verb(access) + " " + byte_of(region, data) + ", which nothing has written yet",
           caller);
    }
    const Stamp rival = rival_in(*cell, access);
    if (rival.time != 0 && (access != Access::write || rival.is_atomic()))
      fail_with_race(region, data, access, rival, caller);
    if (access == Access::read || rival.time != 0)
      watches.emplace_back() = {&region, data, caller, value_at(data, step), step, rival};
    if (access == Access::write) {
      cell->writes = {stamp, {}};
    } else {
      remember(access == Access::read ? cell->reads : cell->writes, stamp);
    }
  }
}

bool is_local(std::uintptr_t address) {
  return running.stack.holds(address) || running.arguments.holds(address);
}

/// Whether it lies in `threadIdx` or one of its kin, which kernels read more often than anything else.
bool is_built_in(std::uintptr_t address) {
  const auto is_in = [&](const auto& variable) { return Span(&variable, sizeof variable).holds(address); };
  return is_in(perceptile_shim_thread_index) || is_in(perceptile_shim_block_index) ||
         is_in(perceptile_shim_block_size) || is_in(perceptile_shim_grid_size);
}

/// For memory that has no cells, and that AddressSanitizer alone knows about.
void check_untracked(const char* data, std::size_t bytes, Access access, const void* caller) {
  const std::uintptr_t address = address_of(data);
  const bool local = is_local(address);
  const bool variable = address >= address_of(__ehdr_start) && address < address_of(_end);
  if (!local && !variable && !buffers.empty())
    fail(Fault::bounds, out_of_bounds(buffer_nearest(address), data, bytes, access), caller);
  if (!is_poisoned(data, bytes)) return;
  fail(Fault::memcheck,
       verb(access) + " out of the bounds of " +
           (local      ? "a local array"
            : variable ? "a variable"
                       : "a buffer"),
       caller);
}

}  // namespace

void forget_buffers_in(Span span) {
  std::erase_if(buffers,
                [&](const Region& old) { return old.span.holds(span.start) || span.holds(old.span.start); });
}

void track_buffer(void* data, std::size_t bytes, int written) {
  forget_buffers_in({data, bytes});
  if (checking) buffers.push_back({{data, bytes}, Space::buffer, "", written != 0});
}

void forget_buffers() { buffers.clear(); }

void track_variable(Span span, const char* name) {
  device_variables.push_back({span, Space::device_variable, name, true});
}

void check_access(const volatile void* pointer, std::size_t bytes, Access access, const void* caller) {
  const char* data = const_cast<const char*>(static_cast<const volatile char*>(pointer));
  const std::uintptr_t address = address_of(data);
  if (bytes == 0) return;
  if (!running.on_device) {
    // Its own variables are no work on the data.
    if (address - address_of(__builtin_frame_address(0)) > 4096) ++load.span;
    if (const Region* buffer = region_holding(buffers, address)) {
      record_fault(Fault::memcheck, "host code " + verb(access) + " " + byte_of(*buffer, data), caller);
    } else if (is_poisoned(data, bytes)) {
      record_fault(Fault::bounds, "host code " + verb(access) + " out of bounds", caller);
    }
    return;
  }
  if (access == Access::read && is_built_in(address)) return;
  Region* region = shared_region_near(address);
  if (region == nullptr && !is_local(address)) {
    region = region_holding(buffers, address);
    if (region == nullptr) region = region_holding(device_variables, address);
  }
  if (region == nullptr) return check_untracked(data, bytes, access, caller);
  if (!region->span.holds(address) || bytes > region->span.end() - address)
    fail(Fault::bounds, out_of_bounds(*region, data, bytes, access), caller);
  ++load.of_thread[running.thread];
  touch(*region, data, bytes, access, caller);
}

bool check_transfer(const void* pointer, std::size_t bytes, Access access) {
  const char* data = static_cast<const char*>(pointer);
  Region* buffer = region_holding(buffers, address_of(data));
  if (buffer != nullptr ? bytes > buffer->span.end() - address_of(data) : is_poisoned(data, bytes)) {
    record_fault(Fault::bounds,
                 "a copy or fill " + (buffer != nullptr ? out_of_bounds(*buffer, data, bytes, access)
                                                        : verb(access) + " out of bounds"));
    return false;
  }
  if (buffer != nullptr && access == Access::write && !buffer->written) {
    Cell* first = cells_for(*buffer, data, bytes);
    std::fill_n(first, bytes >> buffer->shift, Cell{{order::stamp(access)}, {}});
  }
  return true;
}

void settle_accesses() {
  for (const Watch& watch : watches) {
    if (value_at(watch.data, watch.bytes) == watch.value) continue;
    if (watch.rival.time != 0)
      fail_with_race(*watch.region, watch.data, Access::write, watch.rival, watch.caller);
    Cell* cells = cells_for(*watch.region, watch.data, watch.bytes);
    const std::uint32_t step = 1U << watch.region->shift;
    for (std::uint32_t at = 0; at < watch.bytes; at += step, ++cells) {
      const std::uint32_t now = value_at(watch.data + at, step);
      if (step < watch.bytes && now == value_at(reinterpret_cast<const char*>(&watch.value) + at, step))
        continue;
      const Stamp rival = rival_in(*cells, Access::write);
      if (rival.time != 0) fail_with_race(*watch.region, watch.data + at, Access::write, rival, watch.caller);
      cells->writes = {order::stamp(Access::write), {}};
    }
  }
  watches.clear();
  order::tick();
}

void drop_accesses() { watches.clear(); }

}  // namespace perceptile::shim
