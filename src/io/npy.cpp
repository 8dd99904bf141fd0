#include "io/npy.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>

#include "io/encoding.hpp"
#include "model/idx.hpp"
#include "model/sniff.hpp"
#include "perceptile/error.hpp"

namespace perceptile {
namespace {

constexpr std::size_t longest_npy_header = 1 << 16;
constexpr std::size_t longest_string = 1 << 12;
constexpr std::size_t max_axes = 8;

[[noreturn]] void refuse_entry(std::string_view key) {
  throw Error(fmt::format("damaged: its NumPy header has no valid '{}'", key));
}

std::string_view without(std::string_view leading, std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(leading), text.size()));
}

/// The dictionary from the start of this key's value on.
std::string_view entry(std::string_view dictionary, std::string_view key) {
  const std::size_t at = dictionary.find(key);
  if (at == std::string_view::npos) refuse_entry(key);
  return without(" :", without("'\"", dictionary.substr(at + key.size())));
}

std::optional<std::size_t> take_count(std::string_view& text) {
  std::size_t count = 0;
  const char* first = text.data();
  const auto [end, error] = std::from_chars(first, first + text.size(), count);
  text.remove_prefix(end - first);
  return error == std::errc{} ? std::optional(count) : std::nullopt;
}

std::vector<std::size_t> parse_npy_shape(std::string_view text) {
  if (!text.starts_with('(')) refuse_entry("shape");
  std::vector<std::size_t> shape;
  // Python 2 wrote an L after a long number.
  for (text = without(" ", text.substr(1)); !text.starts_with(')'); text = without("L, ", text)) {
    const std::optional<std::size_t> extent = take_count(text);
    if (!extent || shape.size() == max_axes) refuse_entry("shape");
    shape.push_back(*extent);
  }
  if (shape.empty()) throw Error("it holds a single value, not an array of samples");
  return shape;
}

/// As in '<f4'.
void parse_npy_type(std::string_view text, ArrayHeader& header) {
  if (text.starts_with('['))
    throw Error("it holds records with named fields: save a plain array, or a CSV file");
  text = without("'\"", text);
  text = text.substr(0, text.find_first_of("'\""));
  if (text.size() < 2 || std::string_view("<>|=").find(text[0]) == std::string_view::npos)
    refuse_entry("descr");
  if (text[1] == 'O') {
    throw Error(
        "it holds pickled Python objects, which are not safe to read: save it after astype(float) or "
        "astype(str)");
  }
  std::string_view digits = text.substr(2);
  const std::size_t size = take_count(digits).value_or(0);
  const char kind = text[1] == 'b' && size == 1 ? 'u' : text[1];
  const bool number =
      (kind == 'u' || kind == 'i' || (kind == 'f' && size > 1)) && std::has_single_bit(size) && size <= 8;
  const bool string = (kind == 'S' || kind == 'U') && size >= 1 && size <= longest_string;
  if (!digits.empty() || (!number && !string)) {
    throw Error(fmt::format("its elements are of the type {}, not whole numbers, floats or short strings",
                            excerpt(text)));
  }
  header.kind = kind;
  header.size = kind == 'U' ? 4 * size : size;
  header.order = text[0] == '>' ? std::endian::big : std::endian::little;
}

ArrayHeader read_npy_header(Content& content) {
  const auto head = [&](std::size_t length) {
    std::string bytes = content.head(length);
    if (bytes.size() < length) throw Error("cut off: it ends inside its NumPy header");
    return bytes;
  };
  const std::string start = head(12);
  const int version = static_cast<unsigned char>(start[6]);
  if (version < 1 || version > 3)
    throw Error(fmt::format("its NumPy format has the unknown version {}", version));
  const std::size_t preface = version == 1 ? 10 : 12;
  std::size_t length = 0;
  for (std::size_t at = preface - 1; at >= 8; --at)
    length = length << 8U | static_cast<unsigned char>(start[at]);
  if (length > longest_npy_header)
    throw Error(fmt::format("damaged: its NumPy header claims {} bytes", length));

  const std::string dictionary = head(preface + length).substr(preface);
  ArrayHeader header;
  parse_npy_type(entry(dictionary, "descr"), header);
  header.shape = parse_npy_shape(entry(dictionary, "shape"));
  const std::string_view order = entry(dictionary, "fortran_order");
  header.column_major = order.starts_with("True");
  if (!header.column_major && !order.starts_with("False")) refuse_entry("fortran_order");
  header.length = preface + length;
  return header;
}

}  // namespace

Array read_array(Content& content) {
  if (!content.head(sniff_length).starts_with("\x93NUMPY")) return read_idx(content);
  return {content, read_npy_header(content)};
}

std::vector<std::string> array_texts(const Array& array) {
  const ArrayHeader& header = array.header();
  const char* utf32 = header.order == std::endian::little ? "UTF-32LE" : "UTF-32BE";
  std::vector<std::string> texts = array.values<std::string>();
  for (std::string& text : texts) {
    if (header.kind == 'U') text = to_utf8(text, utf32);
    text.erase(text.find_last_not_of('\0') + 1);
  }
  return texts;
}

}  // namespace perceptile
