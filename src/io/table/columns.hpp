// Finding the columns that a flag or a model names.
#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <optional>
#include <string>
#include <vector>

#include "io/reading.hpp"
#include "io/table/layout.hpp"
#include "io/table/table.hpp"

namespace perceptile {

/// 0 to `count` - 1.
Indices first_indices(std::size_t count);
Indices excluding(Indices columns, Indices removed);
Indices columns_where(const Indices& columns, auto holds) {
  Indices found;
  std::ranges::copy_if(columns, std::back_inserter(found), holds);
  return found;
}

/// Whether a header is what pandas and R write above their own row numbers.
bool is_index_name(std::string_view name);
/// Those that a flag may mean: neither such row numbers nor an empty column.
Indices filled_columns(const Table& table);

/// The one of `columns` with that name, or else with one that looks the same in any letter case.
std::optional<std::size_t> column_named(const Table& table, const Indices& columns, const std::string& name);
/// `place` is "first", "last", or a number that counts from 1.
std::optional<std::size_t> column_at(const Indices& columns, const std::string& place);

struct NamedColumns {
  Indices found;
  std::optional<std::string> absent;  ///< the first that was not
};
/// `list` has names or places, parted by commas.
NamedColumns columns_listed(const Table& table, const Indices& columns, const std::string& list);
/// The reverse: what a flag would call them.
std::string list_of(const Table& table, const Indices& columns);

/// The column of each of the schema's features, unless either side lacks names that tell its columns apart.
std::optional<std::vector<std::optional<std::size_t>>> features_by_name(const Table& table,
                                                                        const Schema& schema);

/// Needs only the table's header.
std::vector<Evidence> decimal_evidence(const Table& table, const Reading& reading);

}  // namespace perceptile
