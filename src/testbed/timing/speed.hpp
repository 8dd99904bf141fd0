// From the times of rounds to what a verdict says of them.
#pragma once

#include "testbed/verdict.hpp"

namespace perceptile::testbed {

/// `times` holds the rounds of the kernel, the baseline, the baseline again, and the peer if there is one.
Speed speed_of(const std::vector<std::vector<double>>& times);

Speed overall_of(const std::vector<TimedCase>& cases);

}  // namespace perceptile::testbed
