#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace perceptile {

inline std::uint32_t big_endian_32(std::string_view bytes) {
  std::uint32_t value = 0;
  for (const unsigned char byte : bytes.substr(0, 4)) value = value << 8U | byte;
  return value;
}

/// A PNG's chunk is its length, its kind, its content and a checksum of those two. Calls
/// `visit(kind_and_content, checksum)` for each whole chunk, and returns whether the last one was IEND.
bool for_each_png_chunk(std::string_view file, auto visit) {
  for (std::size_t at = 8; at + 12 <= file.size();) {
    const std::size_t length = big_endian_32(file.substr(at));
    if (length > file.size() - at - 12) break;
    const std::string_view chunk = file.substr(at + 4, 4 + length);
    visit(chunk, big_endian_32(file.substr(at + 8 + length)));
    if (chunk.starts_with("IEND")) return true;
    at += 12 + length;
  }
  return false;
}

}  // namespace perceptile
