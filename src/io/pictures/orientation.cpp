#include "io/pictures/orientation.hpp"

#include <algorithm>
#include <utility>

#include "io/pictures/jpeg_segments.hpp"
#include "io/pictures/png_chunks.hpp"

namespace perceptile {
namespace {

std::string_view bytes_at(std::string_view bytes, std::size_t offset, std::size_t length) {
  return bytes.substr(std::min(offset, bytes.size()), length);
}

/// What lies past the end is left out, so a damaged offset gives a wrong number and nothing worse.
std::size_t number_at(std::string_view bytes, std::size_t offset, std::size_t length,
                      bool big_endian = true) {
  const std::string_view digits = bytes_at(bytes, offset, length);
  std::size_t value = 0;
  for (std::size_t i = 0; i < digits.size(); ++i) {
    value = value << 8 | static_cast<unsigned char>(digits[big_endian ? i : digits.size() - 1 - i]);
  }
  return value;
}

std::string_view exif_of_jpeg(std::string_view file) {
  constexpr std::string_view exif_mark{"Exif\0\0", 6};
  constexpr int application_1 = 0xE1;
  std::string_view exif;
  for_each_jpeg_segment(file, [&](int kind, std::size_t length, std::string_view rest) {
    const std::string_view content = rest.substr(0, length);
    if (exif.empty() && kind == application_1 && content.starts_with(exif_mark))
      exif = content.substr(exif_mark.size());
  });
  return exif;
}

std::string_view exif_of_png(std::string_view file) {
  std::string_view exif;
  for_each_png_chunk(file, [&](std::string_view chunk, std::uint32_t /*checksum*/) {
    if (exif.empty() && chunk.starts_with("eXIf")) exif = chunk.substr(4);
  });
  return exif;
}

}  // namespace

int exif_orientation(std::string_view file) {
  const std::string_view tiff = file.starts_with("\xFF\xD8")  ? exif_of_jpeg(file)
                                : file.starts_with("\x89PNG") ? exif_of_png(file)
                                                              : std::string_view();
  const auto number = [&](std::size_t offset, std::size_t length) {
    return number_at(tiff, offset, length, tiff.starts_with("MM"));
  };
  constexpr std::size_t orientation_tag = 0x0112, entry_length = 12;
  const std::size_t directory = number(4, 4);
  for (std::size_t i = 0; i < number(directory, 2); ++i) {
    const std::size_t entry = directory + 2 + i * entry_length;
    const std::size_t value = number(entry + 8, 2);
    if (number(entry, 2) == orientation_tag && value >= 1 && value <= 8) return static_cast<int>(value);
  }
  return 1;
}

Picture upright(Picture stored, int orientation) {
  if (orientation == 1) return stored;
  // Which way the stored columns and rows run, and whether they have changed places.
  const bool leftwards = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool upwards = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const bool transposed = orientation >= 5;

  Picture turned = stored;
  if (transposed) std::swap(turned.height, turned.width);
  auto out = turned.pixels.begin();
  for (int y = 0; y < turned.height; ++y) {
    for (int x = 0; x < turned.width; ++x) {
      auto [row, column] = transposed ? std::pair(x, y) : std::pair(y, x);
      if (upwards) row = stored.height - 1 - row;
      if (leftwards) column = stored.width - 1 - column;
      const std::size_t pixel = static_cast<std::size_t>(row) * stored.width + column;
      out = std::copy_n(&stored.pixels[pixel * stored.channels], stored.channels, out);
    }
  }
  return turned;
}

}  // namespace perceptile
