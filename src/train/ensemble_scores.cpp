#include "train/ensemble_scores.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "model/features.hpp"
#include "perceptile/error.hpp"
#include "reference/activation.hpp"
#include "util/finite.hpp"

namespace perceptile {
namespace {

/// Cross-entropy trains a softmax. Squared error trains each output toward 2p - 1, without making the p add
/// up.
void write_confidences(const Network& network, std::span<const float> scores, std::span<float> shares) {
  if (network.loss == Loss::cross_entropy) {
    const float highest = std::ranges::max(scores);
    for (std::size_t k = 0; k < shares.size(); ++k) shares[k] = std::exp(scores[k] - highest);
  } else {
    reference::activation_forward(std::ssize(scores), network.output_activation(), scores.data(),
                                  shares.data());
    for (float& share : shares) share = std::clamp((share + 1) / 2, 0.0F, 1.0F);
  }
  const float total = std::max(1.0F, std::accumulate(shares.begin(), shares.end(), 0.0F));
  for (float& share : shares) share /= total;
}

}  // namespace

EnsembleScores::EnsembleScores(std::size_t samples, std::size_t classes)
    : classes_(classes), sums_(samples * classes), weights_(samples) {}

void EnsembleScores::add(const Model& model, std::span<const float> scores, std::size_t first,
                         std::span<const std::size_t> class_indices) {
  accumulate(model, scores, 1, first, class_indices);
}

void EnsembleScores::add_views(const Model& model, int views,
                               const std::function<std::vector<float>(int)>& scores_of, std::size_t first,
                               std::span<const std::size_t> class_indices) {
  if (model.network().loss != Loss::cross_entropy) {
    for (int view = 0; view < views; ++view)
      accumulate(model, scores_of(view), 1.0 / views, first, class_indices);
    return;
  }
  // A row's log-probabilities are its scores less a constant, which a softmax ignores.
  std::vector<double> means;
  for (int view = 0; view < views; ++view) {
    const std::vector<float> scores = scores_of(view);
    means.resize(scores.size());
    for (std::size_t i = 0; i < means.size(); ++i) means[i] += static_cast<double>(scores[i]) / views;
  }
  add(model, std::vector<float>(means.begin(), means.end()), first, class_indices);
}

void EnsembleScores::accumulate(const Model& model, std::span<const float> scores, double weight,
                                std::size_t first, std::span<const std::size_t> class_indices) {
  if (!all_finite(scores)) throw Error("the model's outputs are not finite");
  const std::vector<double> values =
      model.is_regression() ? unscaled_targets(scores, model.targets()) : std::vector<double>();
  std::vector<float> confidences(classes_);
  for (std::size_t sample = first; !scores.empty(); ++sample, scores = scores.subspan(classes_)) {
    if (!model.is_regression()) write_confidences(model.network(), scores.first(classes_), confidences);
    for (std::size_t k = 0; k < classes_; ++k) {
      Sums& sums = sums_[sample * classes_ + (class_indices.empty() ? k : class_indices[k])];
      sums.confidence += weight * confidences[k];
      sums.score += weight * (values.empty() ? scores[k] : values[(sample - first) * classes_ + k]);
    }
    weights_[sample] += weight;
  }
}

Guesses EnsembleScores::guesses(std::size_t sample) const {
  const std::span<const Sums> sums = std::span(sums_).subspan(sample * classes_, classes_);
  Guess best, second;
  for (int k = 0; k < std::ssize(sums); ++k) {
    const auto beats = [&](const Guess& other) { return other.label < 0 || sums[k] > sums[other.label]; };
    if (beats(second)) second = {k, static_cast<float>(confidence(sample, k))};
    if (beats(best)) std::swap(best, second);
  }
  return {best, second};
}

}  // namespace perceptile
