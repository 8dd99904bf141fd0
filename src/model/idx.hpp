// The IDX format: two zero bytes, an element type, a rank, that many 32-bit extents, then the elements in
// row-major order. Every number is big-endian.
#pragma once

#include <string_view>

#include "model/array.hpp"

namespace perceptile {

bool starts_as_idx(std::string_view head);

/// If `content` is no IDX file, the Error says what it is.
Array read_idx(Content& content);

}  // namespace perceptile
