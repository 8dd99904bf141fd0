#include "io/pictures/netpbm.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "perceptile/error.hpp"

namespace perceptile {
namespace {

void skip_to(std::string_view& text, std::size_t place) { text.remove_prefix(std::min(place, text.size())); }

int take_number(std::string_view& text) {
  for (;; skip_to(text, text.find_first_of("\r\n"))) {
    skip_to(text, text.find_first_not_of(" \t\r\n\v\f"));
    if (!text.starts_with('#')) break;
  }
  if (text.empty()) throw Error("cut off: its PNM data ends early");
  int number = -1;
  const char* first = text.data();
  text.remove_prefix(std::from_chars(first, first + text.size(), number).ptr - first);
  if (number < 0) throw Error("its PNM data is damaged (a number is missing)");
  return number;
}

}  // namespace

Picture decode_netpbm(std::string_view file) {
  const bool binary = file[1] >= '5';
  Picture picture;
  picture.channels = file[1] == '3' || file[1] == '6' ? 3 : 1;
  file.remove_prefix(2);
  picture.width = take_number(file);
  picture.height = take_number(file);
  const std::size_t count = checked_area(picture) * picture.channels;
  const int white = take_number(file);
  if (white < 1 || white > 65535) throw Error(fmt::format("its maxval is {}, not from 1 to 65535", white));
  const std::size_t size = white > 255 ? 2 : 1;
  if (file.size() <= count * size) throw Error("cut off: its PNM data ends early");

  const auto byte = [&](std::size_t at) {
    return static_cast<int>(static_cast<unsigned char>(file[1 + at]));
  };
  picture.pixels.resize(count);
  for (std::size_t i = 0; i < count; ++i) {
    const int level = !binary ? take_number(file) : size == 1 ? byte(i) : byte(2 * i) * 256 + byte(2 * i + 1);
    if (level > white)
      throw Error(fmt::format("its PNM data is damaged ({} is above its maxval of {})", level, white));
    picture.pixels[i] = static_cast<std::uint8_t>((255 * level + white / 2) / white);
  }
  return picture;
}

}  // namespace perceptile
