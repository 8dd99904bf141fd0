#include "train/evaluation.hpp"

#include <cmath>
#include <cstddef>
#include <limits>
#include <vector>

#include "model/features.hpp"
#include "train/device_split.hpp"

namespace perceptile {

bool all_finite(std::span<const float> values) {
  // With no early exit the loop vectorises.
  unsigned finite = 1;
  for (const float value : values) finite &= std::abs(value) <= std::numeric_limits<float>::max() ? 1U : 0U;
  return finite != 0;
}

Evaluation tabulate(std::span<const Guesses> guesses, std::span<const std::int32_t> labels,
                    std::size_t classes) {
  Evaluation result{.count = std::ssize(labels), .confusion = {classes, std::vector<std::int64_t>(classes)}};
  for (std::size_t row = 0; row < labels.size(); ++row) {
    const auto& [best, second] = guesses[row];
    ++result.confusion[labels[row]][best.label];
    if (best.label == labels[row]) continue;
    ++result.errors;
    if (second.label != labels[row]) ++result.top_two_errors;
  }
  return result;
}

Evaluation evaluate(const Committee& committee, const Dataset& data, const Device& device,
                    const Averaging& averaging) {
  data.validate();
  const Split& split = data.test ? *data.test : data.train;
  require_input_kind(split,
                     committee.members().front());  // first, as it says more than a missing class would
  const std::vector<std::int32_t> labels = labels_in(committee.class_names(), data, split);
  return tabulate(committee.guess(split, device, averaging), labels, committee.class_names().size());
}

Evaluation evaluate(const Model& model, const Dataset& data, const Device& device) {
  return evaluate(Committee(model), data, device);
}

}  // namespace perceptile
