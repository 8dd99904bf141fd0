// From scores, [labels.size(), classes], to errors. A row's prediction is its first highest score.
#pragma once

#include <cstdint>
#include <span>

#include "perceptile/trainer.hpp"

namespace perceptile {

bool all_finite(std::span<const float> values);

std::int64_t count_errors(std::span<const float> scores, std::span<const std::int32_t> labels);

/// Throws an Error if a score is not finite.
Evaluation tabulate(std::span<const float> scores, std::span<const std::int32_t> labels);

}  // namespace perceptile
