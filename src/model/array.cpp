#include "model/array.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>
#include <span>
#include <type_traits>
#include <utility>

#include "model/limits.hpp"
#include "perceptile/error.hpp"

namespace perceptile {
namespace {

struct Half {
  std::uint16_t bits;

  explicit operator double() const {
    const int exponent = bits >> 10 & 31;
    const int fraction = bits & 1023;
    if (exponent == 31) return NAN;  // or an infinity, which is refused alike
    const double size =
        exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
    return bits >> 15 == 0 ? size : -size;
  }
};

template <typename Stored, typename Value>
void append_as(std::string_view bytes, std::endian order, std::vector<Value>& values) {
  for (std::size_t at = 0; at + sizeof(Stored) <= bytes.size(); at += sizeof(Stored)) {
    std::array<char, sizeof(Stored)> element{};
    std::copy_n(&bytes[at], element.size(), element.begin());
    if (order != std::endian::native) std::ranges::reverse(element);
    values.push_back(static_cast<Value>(static_cast<double>(std::bit_cast<Stored>(element))));
  }
}

template <typename Value>
void append_elements(std::string_view bytes, const ArrayHeader& header, std::vector<Value>& values) {
  const auto one_of = [&]<typename... Stored>(Stored... /*types*/) {
    ((header.size == sizeof(Stored) ? append_as<Stored>(bytes, header.order, values) : void()), ...);
  };
  if (header.kind == 'u') one_of(std::uint8_t{}, std::uint16_t{}, std::uint32_t{}, std::uint64_t{});
  if (header.kind == 'i') one_of(std::int8_t{}, std::int16_t{}, std::int32_t{}, std::int64_t{});
  if (header.kind == 'f') one_of(Half{}, float{}, double{});
}

void append_elements(std::string_view bytes, const ArrayHeader& /*header*/,
                     std::vector<std::uint8_t>& values) {
  values.insert(values.end(), bytes.begin(), bytes.end());
}

void append_elements(std::string_view bytes, const ArrayHeader& header, std::vector<std::string>& values) {
  for (std::size_t at = 0; at + header.size <= bytes.size(); at += header.size)
    values.emplace_back(bytes.substr(at, header.size));
}

template <typename Value>
std::vector<Value> to_row_major(std::vector<Value> stored, const std::vector<std::size_t>& shape) {
  std::vector<Value> values(stored.size());
  for (std::size_t from = 0; from < stored.size(); ++from) {
    std::size_t to = 0;
    std::size_t rest = from;
    for (const std::size_t extent : shape) {
      to = to * extent + rest % extent;
      rest /= extent;
    }
    values[to] = std::move(stored[from]);
  }
  return values;
}

}  // namespace

std::uint64_t ArrayHeader::file_length() const {
  std::uint64_t bytes = size;
  for (const std::size_t extent : shape) {
    if (__builtin_mul_overflow(bytes, extent, &bytes) || bytes > limits::array_bytes)
      return limits::array_bytes + 1;
  }
  return length + bytes;
}

Array::Array(Content& content, ArrayHeader header) : content_(&content), header_(std::move(header)) {
  const std::uint64_t claimed = header_.file_length();
  if (claimed > limits::array_bytes) {
    throw Error(fmt::format("damaged or too large: its header claims {} values, and the limit is {} GiB",
                            shape_text(), limits::array_gib));
  }
  const std::uint64_t held = content.length(claimed);
  if (held == claimed) return;
  const std::string claim =
      fmt::format("its header claims {} values ({} bytes in all)", shape_text(), claimed);
  if (held < claimed) throw Error(fmt::format("cut off: {}, but the file holds only {}", claim, held));
  throw Error(fmt::format("damaged: {}, but the file holds more", claim));
}

std::string Array::shape_text() const { return fmt::format("{}", fmt::join(shape(), " x ")); }

template <typename Value>
std::vector<Value> Array::values() const {
  if (holds_text() != std::is_same_v<Value, std::string>) throw Error("it holds text, not numbers");
  const std::size_t count = std::reduce(shape().begin(), shape().end(), std::size_t{1}, std::multiplies{});
  std::vector<Value> result;
  // A gzip trailer can claim more than there is, so a large array must prove itself as it grows.
  result.reserve(std::min(count, (std::size_t{1} << 28U) / sizeof(Value)));
  content_->head(header_.length);
  std::string chunk(header_.size * std::max<std::size_t>(1, (1 << 16) / header_.size), '\0');
  while (const std::size_t length = content_->read(std::as_writable_bytes(std::span(chunk)))) {
    if (result.size() + length / header_.size > count)
      throw Error("damaged: it holds more than its header claims");
    append_elements({chunk.data(), length}, header_, result);
  }
  if (result.size() != count) throw Error("cut off: it holds less than its header claims");
  return header_.column_major ? to_row_major(std::move(result), shape()) : std::move(result);
}

template std::vector<std::uint8_t> Array::values() const;
template std::vector<float> Array::values() const;
template std::vector<double> Array::values() const;
template std::vector<std::string> Array::values() const;

}  // namespace perceptile
