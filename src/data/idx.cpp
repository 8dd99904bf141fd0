#include "data/idx.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <numeric>
#include <string>
#include <type_traits>

#include "model/sniff.hpp"
#include "perceptile/error.hpp"

namespace perceptile {

struct IdxArray::Type {
  char code;
  std::size_t size;
  double (*decode)(const char*);
};

namespace {

static_assert(std::endian::native == std::endian::little);

using Type = IdxArray::Type;
using Shape = std::vector<std::size_t>;

constexpr std::size_t magic_length = 4;
constexpr int highest_rank = 8;
constexpr int limit_in_gib = 16;
constexpr std::uint64_t longest_file = std::uint64_t{limit_in_gib} << 30U;

template <typename Number>
Number load(const char* bytes, std::endian order = std::endian::big) {
  std::array<char, sizeof(Number)> copy{};
  std::copy_n(bytes, copy.size(), copy.begin());
  if (order != std::endian::native) std::ranges::reverse(copy);
  return std::bit_cast<Number>(copy);
}

template <typename Number>
constexpr Type type_of(char code) {
  return {code, sizeof(Number), [](const char* bytes) -> double { return load<Number>(bytes); }};
}

constexpr std::array types{type_of<std::uint8_t>(0x08), type_of<std::int8_t>(0x09),
                           type_of<std::int16_t>(0x0B), type_of<std::int32_t>(0x0C),
                           type_of<float>(0x0D),        type_of<double>(0x0E)};

/// Null unless `head` starts with an IDX magic number.
const Type* type_in(std::string_view head) {
  if (head.size() < magic_length || head[0] != 0 || head[1] != 0) return nullptr;
  if (head[3] < 1 || head[3] > highest_rank) return nullptr;
  const auto* type = std::ranges::find(types, head[2], &Type::code);
  return type == types.end() ? nullptr : type;
}

constexpr std::size_t header_length(std::size_t rank) { return magic_length + rank * sizeof(std::uint32_t); }
static_assert(header_length(highest_rank) <= sniff_length);

Shape shape_in(std::string_view head, std::endian order) {
  Shape shape(static_cast<unsigned char>(head[3]));
  if (head.size() < header_length(shape.size())) throw Error("cut off: it ends inside its IDX header");
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    shape[axis] = load<std::uint32_t>(&head[header_length(axis)], order);
  }
  return shape;
}

/// The length of the whole file, or some number above `longest_file`.
std::uint64_t claimed_length(const Shape& shape, const Type& type) {
  std::uint64_t length = type.size;
  for (const std::size_t extent : shape) {
    if (__builtin_mul_overflow(length, extent, &length) || length > longest_file) return longest_file + 1;
  }
  return header_length(shape.size()) + length;
}

[[noreturn]] void refuse_byte_order() {
  throw Error("its IDX header is written little-endian, but the format's byte order is big-endian");
}

[[noreturn]] void refuse_magic(const std::string& head) {
  std::string reversed = head.substr(0, magic_length);
  std::ranges::reverse(reversed);
  if (starts_as_idx(reversed)) refuse_byte_order();
  if (const auto kind = sniff(head)) throw Error("not an IDX file: it is " + *kind);
  if (head.size() < magic_length) throw Error("cut off: it ends inside its IDX header");
  throw Error("not an IDX file: it does not start with an IDX magic number");
}

}  // namespace

bool starts_as_idx(std::string_view head) { return type_in(head) != nullptr; }

IdxArray::IdxArray(Content& content) : content_(&content) {
  const std::string head = content.head(sniff_length);
  type_ = type_in(head);
  if (type_ == nullptr) refuse_magic(head);
  shape_ = shape_in(head, std::endian::big);

  const std::uint64_t claimed = claimed_length(shape_, *type_);
  const std::uint64_t held = claimed <= longest_file ? content.length(claimed) : 0;
  if (held == claimed) return;

  const std::uint64_t swapped = claimed_length(shape_in(head, std::endian::little), *type_);
  if (swapped <= longest_file && content.length(swapped) == swapped) refuse_byte_order();
  const std::string claim = "its header claims " + shape_text() + " values";
  if (claimed > longest_file) {
    throw Error("damaged or too large: " + claim + ", and the limit is " + std::to_string(limit_in_gib) +
                " GiB");
  }
  throw Error((held < claimed ? "cut off: " : "damaged: ") + claim + " (" + std::to_string(claimed) +
              " bytes in all), but the file holds " +
              (held < claimed ? "only " + std::to_string(held) : "more"));
}

std::string IdxArray::shape_text() const {
  std::string text;
  for (const std::size_t extent : shape_)
    text.append(text.empty() ? "" : " x ").append(std::to_string(extent));
  return text;
}

bool IdxArray::holds_bytes() const { return type_ == types.data(); }

template <typename Value>
std::vector<Value> IdxArray::values() const {
  const std::size_t count = std::reduce(shape_.begin(), shape_.end(), std::size_t{1}, std::multiplies{});
  std::vector<Value> result;
  result.reserve(count);
  content_->head(header_length(shape_.size()));
  std::array<char, 1 << 16> chunk{};
  while (const std::size_t length = content_->read(std::as_writable_bytes(std::span(chunk)))) {
    if (result.size() + length / type_->size > count)
      throw Error("damaged: it holds more than its header claims");
    if constexpr (std::is_same_v<Value, std::uint8_t>) {
      result.insert(result.end(), chunk.begin(), chunk.begin() + length);
    } else {
      for (std::size_t at = 0; at + type_->size <= length; at += type_->size) {
        result.push_back(static_cast<Value>(type_->decode(&chunk[at])));
      }
    }
  }
  if (result.size() != count) throw Error("cut off: it holds less than its header claims");
  return result;
}

template std::vector<std::uint8_t> IdxArray::values() const;
template std::vector<float> IdxArray::values() const;
template std::vector<double> IdxArray::values() const;

}  // namespace perceptile
