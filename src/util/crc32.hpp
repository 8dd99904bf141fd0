#pragma once

#include <zlib.h>

#include <iomanip>
#include <locale>
#include <ranges>
#include <span>
#include <sstream>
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

  [[nodiscard]] std::string hex() const {
    std::ostringstream text;
    text.imbue(std::locale::classic());
    text << std::hex << std::setw(8) << std::setfill('0') << value_;
    return text.str();
  }

 private:
  uLong value_ = 0;
};

}  // namespace perceptile
