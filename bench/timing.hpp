#pragma once

#include <algorithm>
#include <vector>

namespace perceptile::bench {

/// Microseconds a call, over the rounds of a run.
struct Timing {
  double median;
  double lowest;
  double highest;

  static Timing of(std::vector<double> samples) {
    std::ranges::sort(samples);
    return {samples[samples.size() / 2], samples.front(), samples.back()};
  }

  /// Half the range, as a percentage of the median.
  [[nodiscard]] double spread() const { return 50 * (highest - lowest) / median; }
};

}  // namespace perceptile::bench
