#pragma once

#include <cstddef>
#include <string_view>

namespace perceptile {

/// Calls `visit(kind, length, rest)` for each segment of a JPEG file, where `rest` runs from the segment's
/// content to the file's end. A segment is 0xFF, its kind, and a length that counts itself.
void for_each_jpeg_segment(std::string_view file, auto visit) {
  const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(file[at]); };
  constexpr int first_restart = 0xD0, start_of_image = 0xD8, end_of_image = 0xD9;
  for (std::size_t at = file.find('\xFF'); at < file.size() && file.size() - at >= 4;
       at = file.find('\xFF', at + 1)) {
    const int kind = byte(at + 1);
    if (kind == end_of_image) return;
    // Padding, and what may stand in the middle of a scan, has no length.
    if (kind == 0 || kind == 0xFF || (kind >= first_restart && kind <= start_of_image)) continue;
    const std::size_t length = byte(at + 2) << 8 | byte(at + 3);
    if (length >= 2) visit(kind, length - 2, file.substr(at + 4));
    at += 1 + length;
  }
}

}  // namespace perceptile
