#pragma once

#include "io/labels.hpp"
#include "io/reading.hpp"
#include "io/table/table.hpp"

namespace perceptile {

/// A table's rows as pictures or as plain features, with its labels if it has a column of them. Each choice
/// that was not plain from the file gets a note.
Samples table_samples(Table table, const Reading& reading);

}  // namespace perceptile
