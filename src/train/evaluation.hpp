// From guesses to errors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "perceptile/committee.hpp"

namespace perceptile {

bool all_finite(std::span<const float> values);

Evaluation tabulate(std::span<const Guesses> guesses, std::span<const std::int32_t> labels,
                    std::size_t classes);

}  // namespace perceptile
