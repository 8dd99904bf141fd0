// Summaries of times, and their ratios with intervals.
#pragma once

#include <span>
#include <vector>

namespace perceptile::testbed {

struct Interval {
  double value = 1;
  double low = 1;
  double high = 1;

  /// A ratio whose interval holds 1 is reported as "no difference".
  [[nodiscard]] bool excludes_one() const { return low > 1 || high < 1; }
};

double median(std::vector<double> values);

/// The times of one contender over the rounds of a benchmark.
struct Summary {
  double median;
  double lowest;
  double highest;

  static Summary of(const std::vector<double>& times);
  /// Half the range, as a percentage of the median.
  [[nodiscard]] double spread() const { return 50 * (highest - lowest) / median; }
};

/// The median of the rounds' ratios, within a 99% bootstrap interval.
Interval ratio_of(std::span<const double> times, std::span<const double> others);

/// Resampling cannot see what stays the same in every round, such as where code lies. So the interval grows
/// by the control's distance from 1, and by at least 1%.
Interval widened(Interval ratio, Interval control);

Interval geometric_mean(std::span<const Interval> ratios);

}  // namespace perceptile::testbed
