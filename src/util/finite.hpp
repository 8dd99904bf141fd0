#pragma once

#include <cmath>
#include <limits>
#include <span>

namespace perceptile {

inline bool all_finite(std::span<const float> values) {
  // With no early exit the loop vectorises.
  unsigned finite = 1;
  for (const float value : values) finite &= std::abs(value) <= std::numeric_limits<float>::max() ? 1U : 0U;
  return finite != 0;
}

}  // namespace perceptile
