#include "io/encoding.hpp"

#include <fmt/format.h>
#include <iconv.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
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

std::string normalised(std::string_view name, int options) {
  // Joiners shape Persian words and emoji. Other marks of no width become a control, which is then stripped.
  const auto plain = [](utf8proc_int32_t c, void*) -> utf8proc_int32_t {
    const utf8proc_category_t category = utf8proc_category(c);
    if (c < ' ' || category == UTF8PROC_CATEGORY_ZS) return ' ';
    return category == UTF8PROC_CATEGORY_CF && c != 0x200C && c != 0x200D ? 1 : c;
  };
  const std::string text = utf8_name(name);
  utf8proc_uint8_t* mapped = nullptr;
  const utf8proc_ssize_t length = utf8proc_map_custom(
      reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &mapped,
      static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_STRIPCC | options), plain,
      nullptr);
  const std::unique_ptr<void, void (*)(void*)> owner(mapped, std::free);
  if (length < 0)
    throw Error(fmt::format("cannot read the name {}: {}", excerpt(name), utf8proc_errmsg(length)));
  std::string shown;
  for (const char c : std::string_view(reinterpret_cast<const char*>(mapped), length)) {
    if (c != ' ' || (!shown.empty() && shown.back() != ' ')) shown += c;
  }
  if (shown.ends_with(' ')) shown.pop_back();
  return shown;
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

std::string to_utf8(std::u32string_view text) {
  if (std::ranges::all_of(text, [](char32_t c) { return c < 0x80; })) return {text.begin(), text.end()};
  return to_utf8({reinterpret_cast<const char*>(text.data()), text.size() * sizeof(char32_t)}, native_utf32);
}

std::string visible_name(std::string_view name) { return normalised(name, 0); }

std::string folded_name(std::string_view name) {
  return normalised(name, UTF8PROC_CASEFOLD | UTF8PROC_IGNORE);
}

std::string excerpt(std::string_view text) {
  std::size_t length = std::min<std::size_t>(text.size(), 40);
  while (length > 0 && length < text.size() && (text[length] & 0xC0) == 0x80) --length;  // inside a character
  std::string shown = utf8_name(text.substr(0, length));
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' '; }, '?');
  return fmt::format("'{}{}'", shown, length < text.size() ? "..." : "");
}

}  // namespace perceptile
