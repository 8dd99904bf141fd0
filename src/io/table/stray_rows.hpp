// Rows that hold numbers and are no samples. Only the rest of the table shows it.
#pragma once

#include "io/table/table.hpp"

namespace perceptile {

/// Whether the first row may name the columns by numbers, such as wavelengths or years.
bool may_start_with_header(const Table& table);

/// Those that sum up others, in rising order: totals and means at the end, and subtotals.
Indices rows_of_totals(const Table& table);

}  // namespace perceptile
