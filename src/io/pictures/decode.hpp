// From a picture file to its pixels: opaque and upright, but otherwise as they were.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

namespace perceptile {

constexpr std::size_t max_picture_bytes = std::size_t{1} << 28;
constexpr std::size_t max_picture_pixels = std::size_t{1} << 27;

enum class Colour { grey = 1, rgb = 3 };

struct Picture {
  int height = 0;
  int width = 0;
  int channels = 1;
  std::vector<std::uint8_t> pixels;  ///< [height, width, channels], 0 being black
};

/// Whether a file that starts with `head` (`sniff_length` bytes, or all of it) is a picture. That includes
/// the formats which `decode_picture` refuses by name, such as HEIC.
bool is_picture(std::string_view head);

/// The height times the width. Throws an Error if that is 0 or above the limit.
std::size_t checked_area(const Picture& picture);

/// Takes PNG, JPEG, BMP, GIF, PGM and PPM. A transparent background becomes white under dark ink and
/// black under light ink, and an EXIF orientation is applied. An Error names the cause but not the file.
Picture decode_picture(std::string_view bytes, Colour colour = Colour::grey);
/// The same, with errors that name the file.
Picture read_picture(const std::filesystem::path& file, Colour colour = Colour::grey);

}  // namespace perceptile
