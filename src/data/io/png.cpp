// Static, so that a program with its own copy of stb still links.
#define STB_IMAGE_WRITE_STATIC
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_WRITE_NO_STDIO
#include <stb_image_write.h>

#include <cstdlib>
#include <memory>
#include <utility>

#include "model/files.hpp"
#include "perceptile/error.hpp"
#include "perceptile/io.hpp"

namespace perceptile {

void save_png(const std::filesystem::path& file, std::span<const std::uint8_t> pixels, int height,
              int width) {
  constexpr std::size_t most_pixels = 1 << 28;  // stb counts in ints
  const auto fail = [&](const std::string& cause) {
    throw Error("cannot write " + file.string() + ": " + cause);
  };
  if (height < 1 || width < 1 || std::cmp_not_equal(pixels.size(), std::int64_t{height} * width)) {
    fail(std::to_string(pixels.size()) + " pixels are not a picture of " + std::to_string(height) + "x" +
         std::to_string(width));
  }
  if (pixels.size() > most_pixels)
    fail("a picture may have at most " + std::to_string(most_pixels) + " pixels");

  int length = 0;
  const std::unique_ptr<unsigned char, void (*)(void*)> png(
      stbi_write_png_to_mem(pixels.data(), width, width, height, 1, &length), std::free);
  if (!png) fail("the picture does not fit in memory");
  write_atomically(file, std::string_view(reinterpret_cast<const char*>(png.get()), length));
}

}  // namespace perceptile
