#include "report/html.hpp"

// Static, so that a program with its own copy of stb still links.
#define STB_IMAGE_WRITE_STATIC
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_WRITE_NO_STDIO
#include <fmt/format.h>
#include <stb_image_write.h>

#include <cstdlib>
#include <memory>
#include <new>

namespace perceptile::report {
namespace {

std::string base64(std::span<const unsigned char> bytes) {
  constexpr std::string_view alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t first = 0; first < bytes.size(); first += 3) {
    const std::size_t left = bytes.size() - first;
    unsigned group = 0;
    for (std::size_t i = 0; i < 3; ++i) group = group << 8 | (i < left ? bytes[first + i] : 0);
    for (std::size_t i = 0; i < 4; ++i) text += i <= left ? alphabet[group >> (18 - 6 * i) & 63] : '=';
  }
  return text;
}

}  // namespace

Html& Html::operator<<(std::string_view text) {
  for (const char c : text) {
    if (std::string_view("&<>\"'").find(c) != std::string_view::npos) {
      source_ += fmt::format("&#{};", int{c});
    } else if (static_cast<unsigned char>(c) < ' ' && c != '\n') {
      source_ += "&#xFFFD;";  // HTML has no way to write these
    } else {
      source_ += c;
    }
  }
  return *this;
}

Html image(const Sheet& sheet, std::string_view description) {
  int length = 0;
  const std::unique_ptr<unsigned char, void (*)(void*)> png(
      stbi_write_png_to_mem(sheet.pixels().data(), sheet.width(), sheet.width(), sheet.height(), 1, &length),
      std::free);
  if (!png) throw std::bad_alloc();
  return Html() << "<img alt='" << description << "' width='" << sheet.width() << "' height='"
                << sheet.height() << "' src='data:image/png;base64,"
                << base64({png.get(), static_cast<std::size_t>(length)}) << "'>";
}

std::string percent(double share, int decimals) { return fmt::format("{:.{}f}%", 100 * share, decimals); }

}  // namespace perceptile::report
