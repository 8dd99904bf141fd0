// NumPy's .npy format: a magic string, a version, the length of a header, that header as a Python dictionary
// of 'descr', 'fortran_order' and 'shape', then the elements.
#pragma once

#include <string_view>

#include "io/array.hpp"

namespace perceptile {

inline bool starts_as_npy(std::string_view head) { return head.starts_with("\x93NUMPY"); }

ArrayHeader read_npy_header(Content& content);

}  // namespace perceptile
