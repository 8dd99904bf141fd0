#include "testbed/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <random>

namespace perceptile::testbed {

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values.at((values.size() - 1) / 2) + values.at(values.size() / 2)) / 2;
}

Summary Summary::of(const std::vector<double>& times) {
  return {testbed::median(times), std::ranges::min(times), std::ranges::max(times)};
}

Interval ratio_of(std::span<const double> times, std::span<const double> others) {
  constexpr int resamples = 1000;
  std::vector<double> ratios(times.size());
  std::ranges::transform(times, others, ratios.begin(), std::divides{});
  std::mt19937 random(1);
  std::vector<double> medians;
  std::vector<double> drawn(ratios.size());
  for (int i = 0; i < resamples; ++i) {
    std::ranges::generate(drawn, [&] { return ratios[random() % ratios.size()]; });
    medians.push_back(median(drawn));
  }
  std::ranges::sort(medians);
  return {median(ratios), medians[resamples / 200], medians[resamples - 1 - resamples / 200]};
}

Interval widened(Interval ratio, Interval control) {
  const double factor = std::max({1.01, control.value, 1 / control.value});
  return {ratio.value, ratio.low / factor, ratio.high * factor};
}

Interval geometric_mean(std::span<const Interval> ratios) {
  const auto mean = [&](double Interval::* part) {
    double sum = 0;
    for (const Interval& ratio : ratios) sum += std::log(ratio.*part);
    return std::exp(sum / static_cast<double>(ratios.size()));
  };
  return {mean(&Interval::value), mean(&Interval::low), mean(&Interval::high)};
}

}  // namespace perceptile::testbed
