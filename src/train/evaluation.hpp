// From predictions to errors.
#pragma once

#include "perceptile/committee.hpp"

namespace perceptile {

/// As `evaluate`, for any split of `data`, which must be valid.
Evaluation evaluate_split(const Committee& committee, const Dataset& data, const Split& split,
                          const Device& device, const Averaging& averaging = {});

/// Outside kernels are there to be trained with, and the figures do not rest on their word.
Device without_kernels(const Device& device);

}  // namespace perceptile
