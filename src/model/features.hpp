// A table's features, which are encoded where pictures are resized and mapped, and a regression's targets.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "perceptile/dataset.hpp"
#include "perceptile/model.hpp"

namespace perceptile {

/// The mapping that leaves `count` values as they are.
inline InputMapping plain_input(int count) { return {.height = 1, .width = count, .scale = 1, .offset = 0}; }

/// How each column of a table is to be encoded. Pictures have no features.
std::vector<Feature> measure_features(const Split& split);
/// How each of a regression's targets is to be scaled.
std::vector<Feature> measure_targets(const Split& split, std::span<const std::string> names);

/// The inputs that they make together.
int input_count(std::span<const Feature> features);

/// The kind that a model or a recipe stands for. Their files have no key for it: they record a table by its
/// features, and vectors by `plain_input`.
InputKind stored_input_kind(const InputMapping& input, std::span<const Feature> features);

/// Throws InputMismatch unless a net of that kind, with that many inputs, can take `split`.
void require_input_kind(const Split& split, InputKind kind, int inputs);
void require_input_kind(const Split& split, const Model& model);

/// For each feature, its column in a table with those `names`: by name if both sides have names, and
/// otherwise by position. Throws an Error if one is missing.
std::vector<std::size_t> columns_for(std::span<const Feature> features,
                                     const std::vector<std::string>& names);

/// A table of the net's inputs, with the same labels or targets. With no `features` it is copied. If `table`
/// describes no columns, the cells of a categorical feature count in the feature's own categories.
Split encoded(const Split& table, std::span<const Feature> features);

/// What the net should output, [samples, targets].
std::vector<float> scaled_targets(const Split& split, std::span<const Feature> targets);
/// The other way: a net's outputs in the targets' own units.
std::vector<double> unscaled_targets(std::span<const float> outputs, std::span<const Feature> targets);

}  // namespace perceptile
