// What each column of a table is for.
#pragma once

#include <cstddef>
#include <optional>

#include "io/reading.hpp"
#include "io/table/table.hpp"

namespace perceptile {

struct Roles {
  Indices features{};  ///< or pixels; in the schema's order if that is a table's
  Indices labels{};
  std::optional<std::size_t> ids{};
  std::optional<std::size_t> groups{};
};

/// From the schema if that is a table's, and otherwise from the flags, the header and the cells. Where a
/// role is in doubt, throws an Error that names the flag which settles it.
Roles find_roles(const Table& table, const Reading& reading);

/// The column fields of the format, by which a later file's roles are found.
void describe_roles(const Table& table, const Roles& roles, bool pictures, InputFormat& format);

}  // namespace perceptile
