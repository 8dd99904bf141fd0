#include "testbed/timing/speed.hpp"

#include "testbed/worker/worker.hpp"

namespace perceptile::testbed {

Speed speed_of(const std::vector<std::vector<double>>& times) {
  if (times.size() < 3 || times[0].empty() || times[1].size() != times[0].size() ||
      times[2].size() != times[0].size())
    throw garbled_answer();
  const Interval control = ratio_of(times[2], times[1]);
  Speed speed{median(times[0]), widened(ratio_of(times[0], times[1]), control), control, {}};
  if (times.size() > 3 && times[3].size() == times[0].size())
    speed.to_peer = widened(ratio_of(times[0], times[3]), control);
  return speed;
}

Speed overall_of(const std::vector<TimedCase>& cases) {
  const auto mean = [&](auto part) {
    std::vector<Interval> ratios;
    std::ranges::transform(cases, std::back_inserter(ratios),
                           [&](const TimedCase& timed) { return part(timed.warm); });
    return geometric_mean(ratios);
  };
  Speed overall{mean([](const Speed& speed) { return Interval{speed.microseconds}; }).value,
                mean([](const Speed& speed) { return speed.to_baseline; }),
                mean([](const Speed& speed) { return speed.control; }),
                {}};
  if (cases[0].warm.to_peer)
    overall.to_peer = mean([](const Speed& speed) { return speed.to_peer.value_or(Interval{}); });
  return overall;
}

}  // namespace perceptile::testbed
