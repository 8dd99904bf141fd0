// Labels that have a file of their own.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "io/labels.hpp"
#include "io/reading.hpp"
#include "io/table/table.hpp"
#include "model/array.hpp"

namespace perceptile {

/// A label for each of `samples`: by their ids if both files have some, and otherwise by position.
Labels labels_for(const Samples& samples, const Table& table, const Reading& reading);
Labels labels_for(const Samples& samples, const Array& array, const Reading& reading);

// A file of groups is laid out in the same ways.

/// The column of ids, other than the column `entries`: the one with the name of the samples' ids, or else
/// the last that looks like ids.
std::optional<std::size_t> label_file_ids(const Table& table, std::optional<std::size_t> entries,
                                          const Samples& samples, const Reading& reading);
/// For each sample, its row in a file with these `ids`; nothing if they are paired by position. Messages call
/// what a row holds an `entry`.
std::optional<std::vector<std::size_t>> rows_by_id(const RowIds& sample_ids, const RowIds& ids,
                                                   const std::string& entry, const Reading& reading);
/// Whether a table of one column has a header: it has one row too many, and the first is pandas's 0 or a
/// name that does not come again.
bool starts_with_lone_header(const Table& table, std::size_t samples);

}  // namespace perceptile
