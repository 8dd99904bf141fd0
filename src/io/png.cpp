#include "io/png.hpp"

// Static, so that a program with its own copy of stb still links.
#define STB_IMAGE_WRITE_STATIC
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_WRITE_NO_STDIO
#include <fmt/format.h>
#include <stb_image_write.h>
#include <zlib.h>

#include <cstdlib>
#include <memory>
#include <string>
#include <utility>

#include "perceptile/error.hpp"
#include "perceptile/io.hpp"
#include "util/files.hpp"

namespace perceptile {
namespace {

std::string png_chunk(std::string_view kind_and_content) {
  const auto big_endian = [](std::size_t number) {
    return std::string{static_cast<char>(number >> 24), static_cast<char>(number >> 16),
                       static_cast<char>(number >> 8), static_cast<char>(number)};
  };
  const std::string body(kind_and_content);
  return big_endian(body.size() - 4) + body +
         big_endian(crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size()));
}

/// `file` is for the messages.
std::string encode_png(const std::filesystem::path& file, std::span<const std::uint8_t> pixels, int height,
                       int width) {
  constexpr std::size_t max_pixels = 1 << 28;  // stb counts in ints
  const auto fail = [&](const std::string& cause) {
    throw Error(fmt::format("cannot write {}: {}", file.string(), cause));
  };
  if (height < 1 || width < 1 || std::cmp_not_equal(pixels.size(), std::int64_t{height} * width)) {
    fail(fmt::format("{} pixels are not a picture of {}x{}", pixels.size(), height, width));
  }
  if (pixels.size() > max_pixels) fail(fmt::format("a picture may have at most {} pixels", max_pixels));

  int length = 0;
  const std::unique_ptr<unsigned char, void (*)(void*)> png(
      stbi_write_png_to_mem(pixels.data(), width, width, height, 1, &length), std::free);
  if (!png) fail("the picture does not fit in memory");
  return {reinterpret_cast<const char*>(png.get()), static_cast<std::size_t>(length)};
}

}  // namespace

void save_png(const std::filesystem::path& file, std::span<const std::uint8_t> pixels, int height,
              int width) {
  write_atomically(file, encode_png(file, pixels, height, width));
}

void save_signed_png(const std::filesystem::path& file, std::span<const std::uint8_t> pixels, int height,
                     int width) {
  constexpr std::size_t header_length = 33;
  write_atomically(file,
                   encode_png(file, pixels, height, width).insert(header_length, png_chunk(png_signature)));
}

}  // namespace perceptile
