#pragma once

#include <fmt/format.h>
#include <zlib.h>

#include <ranges>
#include <span>
#include <string>

namespace perceptile {

/// gzip's CRC-32 of all the bytes added so far.
class Crc32 {
 public:
  template <std::ranges::contiguous_range Values>
  void add(const Values& values) {
    const auto bytes = std::as_bytes(std::span(values));
    // zlib starts over when it is given a null pointer, which an empty range may have.
    if (!bytes.empty()) value_ = crc32_z(value_, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  }

  [[nodiscard]] std::string hex() const { return fmt::format("{:08x}", value_); }

 private:
  uLong value_ = 0;
};

}  // namespace perceptile
