// From scores, [labels.size(), classes], to errors. A row's prediction is its first highest score.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "perceptile/committee.hpp"

namespace perceptile {

bool all_finite(std::span<const float> values);

std::int64_t count_errors(std::span<const float> scores, std::span<const std::int32_t> labels);

Evaluation tabulate(std::span<const Guesses> guesses, std::span<const std::int32_t> labels,
                    std::size_t classes);

}  // namespace perceptile
