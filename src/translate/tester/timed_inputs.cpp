#include "translate/tester/timed_inputs.hpp"

#include <algorithm>
#include <cmath>

namespace perceptile::translate {

constexpr double max_timed_bytes = 6e8;

std::vector<testbed::bundle::Input> timed_inputs(Explorer& explorer, const Tried& balanced) {
  std::vector<int> sizes = explorer.sketcher().growing(balanced.sketch);
  std::erase_if(sizes, [&](int size) { return balanced.sketch.sizes[size] < 9; });
  int style = 0;  // whole numbers spare the runs that find the error bounds
  const auto scaled = [&](double factor) {
    Sketch sketch = balanced.sketch;
    sketch.is_dense = true;
    sketch.style = style;
    for (const int size : sizes) {
      const std::int64_t own = std::llround(static_cast<double>(sketch.sizes[size]) * factor);
      sketch.sizes[size] = own >= 256 ? own / 32 * 32 : own;
    }
    return sketch;
  };
  // As a share of the room that a timed case has.
  const auto bulk = [&](const Tried& own) {
    double bytes = 0;
    double longest = 0;
    for (std::size_t i = 0; i < own.traced.arrays.size(); ++i) {
      bytes += static_cast<double>(own.traced.arrays[i].extent.count * explorer.parameters()[i].bytes);
      longest = std::max(longest, static_cast<double>(own.traced.arrays[i].extent.count));
    }
    return std::max(bytes / max_timed_bytes, 2 * longest / testbed::bundle::max_case_elements);
  };
  if (!explorer.is_fit(explorer.attempt(scaled(1), large_run))) style = balanced.sketch.style;
  const Tried half = explorer.attempt(scaled(0.5), large_run);
  const Tried whole = explorer.attempt(scaled(1), large_run);
  if (!explorer.is_fit(half) || !explorer.is_fit(whole) || whole.traced.steps < half.traced.steps * 5 / 4)
    return {balanced.input};
  const auto factor_for = [](double goal, double before, double now) {
    return now > before ? std::pow(goal / now, 1 / std::log2(now / before)) : HUGE_VAL;
  };
  std::vector<testbed::bundle::Input> inputs;
  for (const double share : {1.0, 0.25, 0.03}) {
    inputs.push_back(explorer.sketcher().input(scaled(std::min(
        factor_for(share * 0.7 * testbed::bundle::max_case_steps, half.traced.steps, whole.traced.steps),
        factor_for(share, bulk(half), bulk(whole))))));
  }
  inputs.push_back(balanced.input);
  return inputs;
}

}  // namespace perceptile::translate
