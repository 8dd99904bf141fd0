#include "io/encoding.hpp"

#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <utility>

#include "perceptile/error.hpp"

namespace perceptile {
namespace {

constexpr const char* native_utf32 = std::endian::native == std::endian::little ? "UTF-32LE" : "UTF-32BE";

bool is_ascii(std::string_view bytes) {
  return std::ranges::all_of(bytes, [](unsigned char c) { return c < 0x80; });
}

std::optional<std::string> recoded(std::string_view bytes, const char* from, const char* to) {
  iconv_t opened = iconv_open(to, from);
  if (reinterpret_cast<std::intptr_t>(opened) == -1)
    throw Error(fmt::format("this system cannot read {}", from));
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  std::string result;
  char* in = const_cast<char*>(bytes.data());
  for (std::size_t left = bytes.size(); left > 0;) {
    std::array<char, 4096> chunk{};
    char* out = chunk.data();
    std::size_t room = chunk.size();
    if (iconv(opened, &in, &left, &out, &room) == SIZE_MAX && errno != E2BIG) return std::nullopt;
    result.append(chunk.data(), out);
  }
  return result;
}

}  // namespace

std::string to_utf8(std::string_view bytes, const char* encoding) {
  std::optional<std::string> text = recoded(bytes, encoding, "UTF-8");
  if (!text) throw Error(fmt::format("its {} text is damaged or cut off", encoding));
  return std::move(*text);
}

std::string utf8_name(std::string_view bytes) {
  if (is_ascii(bytes) || recoded(bytes, "UTF-8", "UTF-16LE")) return std::string(bytes);
  const std::optional<std::string> western = recoded(bytes, "WINDOWS-1252", "UTF-8");
  return western ? *western : to_utf8(bytes, "ISO-8859-1");  // which has no gaps
}

std::u32string code_points(std::string_view bytes) {
  if (is_ascii(bytes)) return {bytes.begin(), bytes.end()};
  const std::string wide = recoded(utf8_name(bytes), "UTF-8", native_utf32).value_or("");
  std::u32string text(wide.size() / sizeof(char32_t), 0);
  std::memcpy(text.data(), wide.data(), wide.size());
  return text;
}

std::string to_utf8(std::u32string_view text) {
  if (std::ranges::all_of(text, [](char32_t c) { return c < 0x80; })) return {text.begin(), text.end()};
  return to_utf8({reinterpret_cast<const char*>(text.data()), text.size() * sizeof(char32_t)}, native_utf32);
}

std::string excerpt(std::string_view text) {
  std::size_t length = std::min<std::size_t>(text.size(), 40);
  while (length > 0 && length < text.size() && (text[length] & 0xC0) == 0x80) --length;  // inside a character
  std::string shown = utf8_name(text.substr(0, length));
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' '; }, '?');
  return fmt::format("'{}{}'", shown, length < text.size() ? "..." : "");
}

}  // namespace perceptile
