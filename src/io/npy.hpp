// NumPy's .npy format: a magic string, a version, the length of a header, that header as a Python dictionary
// of 'descr', 'fortran_order' and 'shape', then the elements.
#pragma once

#include <string>
#include <vector>

#include "model/array.hpp"

namespace perceptile {

/// The array in a NumPy or an IDX file. If the content is something else, the Error says what.
Array read_array(Content& content);

/// The elements of an array that `holds_text`, in UTF-8 and without their padding.
std::vector<std::string> array_texts(const Array& array);

}  // namespace perceptile
