#include "train/evaluation.hpp"

#include <cmath>
#include <cstddef>
#include <limits>
#include <memory>

#include "perceptile/error.hpp"
#include "reference/loss.hpp"
#include "train/device_split.hpp"
#include "train/initial_net.hpp"
#include "train/make_backend.hpp"

namespace perceptile {

bool all_finite(std::span<const float> values) {
  // With no early exit the loop vectorises. It runs after every epoch, while a GPU waits.
  unsigned finite = 1;
  for (const float value : values) finite &= std::abs(value) <= std::numeric_limits<float>::max() ? 1U : 0U;
  return finite != 0;
}

std::int64_t count_errors(std::span<const float> scores, std::span<const std::int32_t> labels) {
  const std::size_t classes = scores.size() / labels.size();
  std::int64_t errors = 0;
  for (std::size_t row = 0; row < labels.size(); ++row) {
    const std::span<const float> z = scores.subspan(row * classes, classes);
    // Counting the label's rivals costs no mispredicted branches, unlike a search for the winner.
    const float own = z[labels[row]];
    int at_least_as_high = 0;
    for (const float score : z) at_least_as_high += score >= own ? 1 : 0;
    if (at_least_as_high != 1 && reference::best_class(std::ssize(z), z.data()) != labels[row]) ++errors;
  }
  return errors;
}

Evaluation tabulate(std::span<const float> scores, std::span<const std::int32_t> labels) {
  if (!all_finite(scores)) throw Error("the model's outputs are not finite");
  const std::size_t classes = scores.size() / labels.size();
  Evaluation result{.count = std::ssize(labels), .confusion = {classes, std::vector<std::int64_t>(classes)}};
  for (std::size_t row = 0; row < labels.size(); ++row) {
    const int predicted = reference::best_class(static_cast<std::int64_t>(classes), &scores[row * classes]);
    ++result.confusion[labels[row]][predicted];
    if (predicted != labels[row]) ++result.errors;
  }
  return result;
}

Evaluation evaluate(const Model& model, const Dataset& data, const Device& device) {
  data.validate();
  Recipe recipe = shaped_like(model, {});
  recipe.loss = model.network().loss;
  recipe.engine = Engine::step;  // nothing is trained, and this one runs anywhere
  const std::unique_ptr<Backend> backend = make_backend(model.network(), recipe, device);
  BackendState state;
  state.parameters.assign(model.parameters().begin(), model.parameters().end());
  backend->restore(state);
  const DeviceSplit split(*backend, model.input(), model.features(), model.class_names(), data,
                          data.test ? *data.test : data.train);
  return tabulate(backend->scores(split.loaded(), Weights::current, Accuracy::exact), split.labels());
}

}  // namespace perceptile
