// A table's columns as features: numbers, categories, booleans and gaps.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "io/reading.hpp"
#include "io/table/table.hpp"
#include "perceptile/dataset.hpp"

namespace perceptile {

/// Whether a column of text holds dates, or has another value in nearly every row.
bool is_free_text(const Table& table, std::size_t column);

/// Throws an Error, which ends in `advice`, if a column of text holds lists of numbers, or many different
/// numbers with units.
void check_holds_no_amounts(const Table& table, std::size_t column, std::string_view advice);

/// `cells` are those of `columns`. They are typed as the schema's features if there is one, and an Error says
/// if they lie far from those. Each label of the result is -1.
Split feature_split(const Table& table, const Indices& columns, std::vector<float> cells,
                    const Reading& reading);

}  // namespace perceptile
