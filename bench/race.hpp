#pragma once

#include <functional>
#include <vector>

#include "cuda/runtime.hpp"

namespace perceptile::bench {

/// Microseconds a call.
struct Timing {
  double median;
  double lowest;
  double highest;

  static Timing of(std::vector<double> samples);
  /// Half the range, as a percentage of the median.
  [[nodiscard]] double spread() const { return 50 * (highest - lowest) / median; }
};

using Enqueue = std::function<void()>;

/// Each entrant is recorded `calls` times in a CUDA graph. The graphs are warmed up, then take turns for
/// `rounds`.
std::vector<Timing> race(const cuda::Stream& stream, const std::vector<Enqueue>& entrants, int calls,
                         int rounds = 9);

}  // namespace perceptile::bench
