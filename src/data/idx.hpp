// The IDX format: two zero bytes, an element type, a rank, that many 32-bit extents, then the elements in
// row-major order. Every number is big-endian.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "data/content.hpp"

namespace perceptile {

bool starts_as_idx(std::string_view head);

/// An array whose header has been checked against the length of its content, which must outlive it.
class IdxArray {
 public:
  struct Type;

  explicit IdxArray(Content& content);

  [[nodiscard]] const std::vector<std::size_t>& shape() const { return shape_; }
  /// As in "60000 x 28 x 28".
  [[nodiscard]] std::string shape_text() const;
  [[nodiscard]] bool holds_bytes() const;

  /// `Value` is float, double or, if the array `holds_bytes`, std::uint8_t.
  template <typename Value>
  [[nodiscard]] std::vector<Value> values() const;

 private:
  Content* content_;
  const Type* type_;
  std::vector<std::size_t> shape_;
};

}  // namespace perceptile
