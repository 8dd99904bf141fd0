// The IDX format: two zero bytes, an element type, a rank, that many 32-bit extents, then the elements in
// row-major order. Every number is big-endian.
#pragma once

#include <string_view>

#include "io/array.hpp"

namespace perceptile {

bool starts_as_idx(std::string_view head);

/// `head` is the file's first `sniff_length` bytes. If it is no IDX file, the Error says what it is.
ArrayHeader read_idx_header(std::string_view head);

/// Throws an Error if the extents would fit the content with their bytes swapped.
void check_idx_byte_order(std::string_view head, Content& content);

}  // namespace perceptile
