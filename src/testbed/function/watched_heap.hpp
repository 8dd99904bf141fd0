// The sequential function's heap. Its blocks lie so far apart that no stray index reaches another.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

namespace perceptile::testbed::function {

class WatchedHeap {
 public:
  /// The range is reserved, and cannot be accessed yet.
  WatchedHeap(std::byte* start, std::size_t bytes) : start_(start), slot_bytes_(bytes / slots_.size()) {}

  /// Null if the block is too large, or too many are in use.
  void* allocate(std::size_t bytes, unsigned char junk) {
    auto* slot = std::ranges::find(slots_, false, &Slot::is_used);
    if (slot == slots_.end() || bytes > slot_bytes_ / 4) return nullptr;
    std::byte* block = block_of(slot - slots_.begin());
    if (bytes > slot->opened && mprotect(block, bytes, PROT_READ | PROT_WRITE) != 0) return nullptr;
    *slot = {.is_used = true, .bytes = bytes, .opened = std::max(slot->opened, bytes)};
    std::fill_n(block, bytes, std::byte{junk});
    return block;
  }

  /// Returns the block's size, or -1 if it is not one of these. Its contents stay until the next `allocate`.
  long release(const void* block) {
    const std::size_t number = slot_of(block);
    if (number >= slots_.size() || block != block_of(number) || !slots_[number].is_used) return -1;
    slots_[number].is_used = false;
    return static_cast<long>(slots_[number].bytes);
  }

  /// Whether an access within the range keeps to a block that is in use.
  [[nodiscard]] bool holds(const void* address, std::size_t bytes) const {
    const std::size_t number = slot_of(address);
    const Slot& slot = slots_.at(number);
    const auto offset = static_cast<std::size_t>(static_cast<const std::byte*>(address) - block_of(number));
    return slot.is_used && offset <= slot.bytes && bytes <= slot.bytes - offset;
  }

 private:
  struct Slot {
    bool is_used = false;
    std::size_t bytes = 0, opened = 0;
  };

  [[nodiscard]] std::size_t slot_of(const void* address) const {
    return (reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(start_)) /
           slot_bytes_;
  }
  [[nodiscard]] std::byte* block_of(std::size_t slot) const {
    return start_ + slot * slot_bytes_ + slot_bytes_ / 2;
  }

  std::array<Slot, 64> slots_{};
  std::byte* start_;
  std::size_t slot_bytes_;
};

}  // namespace perceptile::testbed::function
