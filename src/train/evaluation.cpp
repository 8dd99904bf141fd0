#include "train/evaluation.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <vector>

#include "model/features.hpp"
#include "train/device_split.hpp"
#include "train/ensemble_scores.hpp"

namespace perceptile {
namespace {

std::optional<double> share(std::int64_t part, std::int64_t whole) {
  return whole > 0 ? std::optional(static_cast<double>(part) / static_cast<double>(whole)) : std::nullopt;
}

void add_labels(Evaluation& result, const EnsembleScores& scores, std::span<const std::int32_t> labels) {
  constexpr double least_confidence = 1e-15;
  for (std::size_t sample = 0; sample < scores.samples(); ++sample) {
    const std::int32_t label = labels[sample];
    const auto [best, second] = scores.guesses(sample);
    result.log_loss -= std::log(std::max(scores.confidence(sample, label), least_confidence)) /
                       static_cast<double>(result.count);
    if (!result.confusion.empty()) ++result.confusion[label][best.label];
    ++result.classes[label].count;
    ++result.classes[best.label].predicted;
    ++(best.label == label ? result.classes[label].right : result.errors);
    if (best.label != label && second.label != label) ++result.top_two_errors;
  }
}

TargetScore score_target(std::span<const double> wanted, std::span<const double> predicted,
                         std::size_t stride) {
  const auto count = static_cast<double>(wanted.size());
  double mean = 0;
  for (const double value : wanted) mean += (value - wanted[0]) / count;
  mean += wanted[0];
  double residual = 0;
  double total = 0;
  for (std::size_t sample = 0; sample < wanted.size(); ++sample) {
    residual += std::pow(wanted[sample] - predicted[sample * stride], 2);
    total += std::pow(wanted[sample] - mean, 2);
  }
  return {std::sqrt(residual / count), total > 0 ? std::optional(1 - residual / total) : std::nullopt};
}

}  // namespace

std::optional<double> ClassScore::recall() const { return share(right, count); }
std::optional<double> ClassScore::precision() const { return share(right, predicted); }

double Evaluation::rmse() const {
  double mean = 0;
  for (const TargetScore& target : targets) mean += target.rmse / static_cast<double>(targets.size());
  return mean;
}

std::optional<double> Evaluation::r2() const {
  double sum = 0;
  double known = 0;
  for (const TargetScore& target : targets) {
    sum += target.r2.value_or(0);
    known += target.r2 ? 1 : 0;
  }
  return known > 0 ? std::optional(sum / known) : std::nullopt;
}

bool Evaluation::beats_guessing() const {
  if (errors == 0 && !is_regression()) return true;
  if (is_regression()) return r2().value_or(1) > 0;
  return count - errors > std::ranges::max(classes, {}, &ClassScore::count).count;
}

Device without_kernels(const Device& device) {
  if (device.kernels().empty()) return device;
  return device.is_cuda() ? Device::cuda(device.cuda_index()) : Device::cpu(device.threads());
}

Evaluation evaluate_split(const Committee& committee, const Dataset& data, const Split& split,
                          const Device& device, const Averaging& averaging) {
  const Model& first = committee.members().front();
  require_input_kind(split, first);  // first, as it says more than a missing class would
  require_same_task(Pipeline::of(first), data);
  const std::size_t outputs = committee.class_names().size();
  Evaluation result;
  result.count = static_cast<std::int64_t>(split.count());
  if (first.is_regression()) {
    const std::vector<double> values = committee.values(split, device, averaging);
    for (std::size_t k = 0; k < outputs; ++k)
      result.targets.push_back(score_target(split.targets[k], std::span(values).subspan(k), outputs));
    return result;
  }
  const std::vector<std::int32_t> labels = labels_in(committee.class_names(), data, split);
  result.classes.resize(outputs);
  if (outputs <= Evaluation::max_confusion_classes)
    result.confusion.assign(outputs, std::vector<std::int64_t>(outputs));
  score_in_blocks(committee, split, device, averaging, [&](std::size_t start, const EnsembleScores& scores) {
    add_labels(result, scores, std::span(labels).subspan(start));
  });
  return result;
}

Evaluation evaluate(const Committee& committee, const Dataset& data, const Device& device,
                    const Averaging& averaging) {
  data.validate();
  return evaluate_split(committee, data, data.test ? *data.test : data.train, device, averaging);
}

Evaluation evaluate(const Model& model, const Dataset& data, const Device& device) {
  return evaluate(Committee(model), data, device);
}

}  // namespace perceptile
