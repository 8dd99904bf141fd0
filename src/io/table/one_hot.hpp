// Blocks of columns in which each row has one 1, or one True.
#pragma once

#include <cstddef>
#include <optional>

#include "io/table/table.hpp"

namespace perceptile {

/// For each row, the place in `block` of its one hot column. Nothing if a row has
/// another number of them.
std::optional<Indices> hot_places(const Table& table, const Indices& block);

/// The neighbours among `columns` that make such a block with `column`, itself included; or none.
Indices one_hot_block_around(const Table& table, const Indices& columns, std::size_t column);

/// The neighbours among `columns` that spell out the classes in the column `labels`; or none.
Indices one_hot_copy(const Table& table, const Indices& columns, std::size_t labels);

}  // namespace perceptile
