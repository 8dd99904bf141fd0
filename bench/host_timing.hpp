// Calls timed by the host's clock, as a program would see them.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "testbed/statistics.hpp"

namespace perceptile::bench {

using testbed::Summary;
using Times = std::map<std::string, Summary>;

/// One way to make a call, and to wait for all that have been made.
struct Contender {
  std::string name;
  std::function<void()> call;
  std::function<void()> wait;
};

/// Microseconds a call. The contenders take turns of about 10 ms. host_timing.py does the same.
Times time_calls(const std::vector<Contender>& contenders);

/// The median and the spread, in 18 columns.
std::string cell(const Summary& times);

double geometric_mean(std::span<const double> ratios);

}  // namespace perceptile::bench
