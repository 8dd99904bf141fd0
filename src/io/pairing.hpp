// Pairing the rows of a file of labels or of groups with the samples.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "io/labels.hpp"
#include "io/reading.hpp"
#include "io/table/table.hpp"
#include "model/content.hpp"

namespace perceptile {

/// Such a file of text. One line with a cell for each of the `samples` becomes one column.
Table entry_table(Content& content, std::size_t samples, const Reading& reading);

/// The column of ids, other than `entries`: the one with the name of the samples' ids, or else the last that
/// looks like ids.
std::optional<std::size_t> id_column(const Table& table, const Indices& entries, const Samples& samples,
                                     const Reading& reading);

/// For each sample, its row in the table; none if they are paired by position. A key that matches nothing is
/// refused, since a file that has one may be in any order. Messages call what the columns `entries` hold an
/// `entry`. A first row that only the count of the rows shows to be a header is made one.
Indices pair_rows(Table& table, const Indices& entries, const Samples& samples, const std::string& entry,
                  const Reading& reading);

}  // namespace perceptile
