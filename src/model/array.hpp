// An array of any rank, in an IDX or a NumPy file.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/content.hpp"

namespace perceptile {

struct ArrayHeader {
  std::vector<std::size_t> shape;
  char kind = 'u';       ///< as NumPy has it: 'u', 'i' and 'f' for numbers, 'S' and 'U' for text
  std::size_t size = 1;  ///< of an element, in bytes
  std::endian order = std::endian::big;
  bool column_major = false;
  std::size_t length = 0;  ///< of the header itself

  /// The length of the whole file, or some number above the limit.
  [[nodiscard]] std::uint64_t file_length() const;
};

/// An array whose header has been checked against the length of its content, which must outlive it.
class Array {
 public:
  /// Throws an Error if the content is longer or shorter than the header claims.
  Array(Content& content, ArrayHeader header);

  [[nodiscard]] const ArrayHeader& header() const { return header_; }
  [[nodiscard]] const std::vector<std::size_t>& shape() const { return header_.shape; }
  /// As in "60000 x 28 x 28".
  [[nodiscard]] std::string shape_text() const;
  [[nodiscard]] bool holds_bytes() const { return header_.kind == 'u' && header_.size == 1; }
  [[nodiscard]] bool holds_text() const { return header_.kind == 'S' || header_.kind == 'U'; }

  /// In row-major order. `Value` is float or double for numbers, or std::uint8_t if it `holds_bytes`, and
  /// std::string for the undecoded elements if it `holds_text`.
  template <typename Value>
  [[nodiscard]] std::vector<Value> values() const;

 private:
  Content* content_;
  ArrayHeader header_;
};

}  // namespace perceptile
