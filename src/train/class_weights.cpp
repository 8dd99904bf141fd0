#include "train/class_weights.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "model/samples.hpp"
#include "perceptile/error.hpp"
#include "util/memory.hpp"

namespace perceptile {

std::vector<double> repetitions(const ClassWeights& weights, const std::vector<std::string>& class_names,
                                const Split& split) {
  std::vector<double> of_class(class_names.size(), 1);
  for (const auto& [name, weight] : weights.of_class) {
    const auto found = std::ranges::find(class_names, name);
    if (found == class_names.end()) throw Error(fmt::format("'class_weights': there is no class '{}'", name));
    of_class[found - class_names.begin()] = weight;
  }
  if (weights.balanced) {
    std::vector<double> counts(class_names.size());
    for (const std::int32_t label : split.labels) ++counts[label];
    const double most = std::ranges::max(counts);
    for (std::size_t k = 0; k < counts.size(); ++k) of_class[k] *= counts[k] > 0 ? most / counts[k] : 1;
  }
  const double least = std::ranges::min(of_class);
  for (double& weight : of_class) weight /= least;
  return of_class;
}

Split repeated(const Split& split, const std::vector<double>& repetitions) {
  double total = 0;
  for (const std::int32_t label : split.labels) total += repetitions[label];
  require_memory(total * (2.0 + split.height * split.width), "the data, repeated as 'class_weights' says,");

  std::vector<double> owed(repetitions.size(), 0.5);
  std::vector<std::size_t> indices;
  for (std::size_t sample = 0; sample < split.count(); ++sample) {
    double& due = owed[split.labels[sample]];
    due += repetitions[split.labels[sample]];
    indices.insert(indices.end(), static_cast<std::size_t>(due), sample);
    due -= std::floor(due);
  }
  return subset(split, indices);
}

}  // namespace perceptile
