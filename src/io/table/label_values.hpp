// Reading a table's labels, as classes or as a regression's targets.
#pragma once

#include <cstddef>

#include "io/labels.hpp"
#include "io/reading.hpp"
#include "io/table/table.hpp"

namespace perceptile {

/// Gives `samples` the labels or the targets in `columns`: those of `rows`, or of all rows if that is empty.
/// The task is the schema's, the options', or else what the values show. Throws an Error if that is in doubt,
/// or if a label is missing or seems mistyped.
void read_label_columns(const Table& table, const Indices& columns, const Indices& rows,
                        const Reading& reading, Samples& samples);

/// Whether a column has nothing that the schema's labels could not be.
bool may_hold_labels(const Table& table, std::size_t column, const Schema& schema);

}  // namespace perceptile
