// Plain features, which are standardised where pictures are resized and mapped.
#pragma once

#include <span>
#include <vector>

#include "perceptile/dataset.hpp"
#include "perceptile/model.hpp"

namespace perceptile {

/// The mapping that leaves `count` values as they are.
inline InputMapping plain_input(int count) { return {.height = 1, .width = count, .scale = 1, .offset = 0}; }

/// The mean and the deviation of each column of a table. Pictures have none.
std::vector<Feature> measure_features(const Split& split);

/// The kind that a model or a recipe stands for. Their files have no key for it: they record a table by its
/// features, and vectors by `plain_input`.
InputKind stored_input_kind(const InputMapping& input, std::span<const Feature> features);

/// Throws InputMismatch unless a net of that kind, with that many inputs, can take `split`.
void require_input_kind(const Split& split, InputKind kind, int inputs);
void require_input_kind(const Split& split, const Model& model);

/// A table's columns in the order of `features`, standardised. They are matched by name if both sides have
/// names. With no `features` it is copied. The result is a table too.
Split standardised(const Split& table, std::span<const Feature> features);

}  // namespace perceptile
