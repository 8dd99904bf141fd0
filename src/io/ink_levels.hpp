// A file's values as pixels, at the levels that the user gave in `LoadOptions::range`, or else at usual ones.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "perceptile/io.hpp"

namespace perceptile {

Split::Pixels pixels_at_levels(std::vector<float> values, std::optional<InkLevels> levels);
Split::Pixels pixels_at_levels(std::vector<std::uint8_t> values, std::optional<InkLevels> levels);

}  // namespace perceptile
