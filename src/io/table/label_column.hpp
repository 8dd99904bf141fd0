// Finding a table's labels.
#pragma once

#include <cstddef>
#include <optional>

#include "io/reading.hpp"
#include "io/table/table.hpp"

namespace perceptile {

/// Those of `columns` that the flag, the schema or the header names as labels. Nothing if none says.
std::optional<Indices> named_label_columns(const Table& table, const Indices& columns,
                                           const Reading& reading);

/// Which of `columns` hold the labels, if any do, where the features are not known. Where that is in doubt,
/// throws an Error that names --label-column.
Indices find_label_columns(const Table& table, const Indices& columns, const Reading& reading);

}  // namespace perceptile
