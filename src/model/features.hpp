// Plain features, which are standardised where pictures are resized and mapped.
#pragma once

#include <span>
#include <vector>

#include "perceptile/dataset.hpp"
#include "perceptile/network.hpp"

namespace perceptile {

/// The mapping that leaves `count` values as they are.
inline InputMapping plain_input(int count) { return {.height = 1, .width = count, .scale = 1, .offset = 0}; }

/// The mean and the deviation of each column of a table. Pictures have none.
std::vector<Feature> measure_features(const Split& split);

/// Throws an Error if a net of these inputs takes a table and `split` holds pictures, or the other way round.
void require_same_kind(const Split& split, const InputMapping& input, std::span<const Feature> features);

/// A table's columns in the order of `features`, standardised. They are matched by name if both sides have
/// names. With no `features` it is copied.
Split standardised(const Split& table, std::span<const Feature> features);

}  // namespace perceptile
