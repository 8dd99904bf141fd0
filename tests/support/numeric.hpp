#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <random>
#include <span>
#include <vector>

namespace perceptile::test {

template <typename Real = float>
std::vector<Real> random_values(std::size_t count, unsigned seed, double low = -1, double high = 1) {
  std::mt19937 generator(seed);
  std::uniform_real_distribution<double> uniform(low, high);
  std::vector<Real> values(count);
  for (Real& value : values) value = static_cast<Real>(uniform(generator));
  return values;
}

inline std::vector<std::int32_t> random_labels(std::size_t count, int classes, unsigned seed) {
  std::mt19937 generator(seed);
  std::vector<std::int32_t> labels(count);
  for (std::int32_t& label : labels) label = static_cast<std::int32_t>(generator() % classes);
  return labels;
}

template <typename Values>
std::vector<double> widened(const Values& values) {
  return {values.begin(), values.end()};
}

inline bool same_bits(const std::vector<float>& a, const std::vector<float>& b) {
  return std::ranges::equal(std::as_bytes(std::span(a)), std::as_bytes(std::span(b)));
}

/// The largest |got - want|; NaN if any is, or if the sizes differ.
template <typename Got, typename Want>
double max_error(const Got& got, const Want& want) {
  if (got.size() != want.size()) return std::nan("");
  double worst = 0;
  for (std::size_t i = 0; i < got.size(); ++i) {
    const double error = std::abs(static_cast<double>(got[i]) - static_cast<double>(want[i]));
    if (std::isnan(error)) return error;
    if (error > worst) worst = error;
  }
  return worst;
}

}  // namespace perceptile::test
