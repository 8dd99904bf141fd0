// Labels that have a file of their own.
#pragma once

#include "data/array.hpp"
#include "data/labels.hpp"
#include "data/reading.hpp"
#include "data/table/table.hpp"

namespace perceptile {

/// A label for each of `samples`: by their ids if both files have some, and otherwise by position.
Labels labels_for(const Samples& samples, const Table& table, const Reading& reading);
Labels labels_for(const Samples& samples, const Array& array, const Reading& reading);

}  // namespace perceptile
