// From the scores of one or more nets to guesses.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "perceptile/committee.hpp"

namespace perceptile {

/// Ranks the classes of each sample by their mean confidence. Confidences saturate, so the summed scores
/// settle a tie, and then the order of the classes. A single net's classes are thus ranked by its scores.
class EnsembleScores {
 public:
  EnsembleScores(std::size_t samples, std::size_t classes);

  /// Adds a model's scores, [count, classes], for the samples from `first` on. Its class k is class
  /// `class_indices[k]` here, or with no `class_indices` class k. Throws an Error if a score is not finite.
  void add(const Model& model, std::span<const float> scores, std::size_t first = 0,
           std::span<const std::size_t> class_indices = {});

  /// The same, with the weight of one net, for a net that has seen `views` versions of the samples.
  /// `scores_of(view)` gives each one's. Under cross-entropy it adds the softmax of their mean
  /// log-probabilities, and under squared error their mean confidence.
  void add_views(const Model& model, int views, const std::function<std::vector<float>(int)>& scores_of,
                 std::size_t first, std::span<const std::size_t> class_indices);

  [[nodiscard]] std::size_t samples() const { return weights_.size(); }
  /// For these, the sample must have been scored.
  [[nodiscard]] Guesses guesses(std::size_t sample) const;
  [[nodiscard]] double confidence(std::size_t sample, std::size_t label) const {
    return sums_[sample * classes_ + label].confidence / weights_[sample];
  }
  /// A regression's mean prediction.
  [[nodiscard]] double value(std::size_t sample, std::size_t target) const {
    return sums_[sample * classes_ + target].score / weights_[sample];
  }

 private:
  struct Sums {
    double confidence = 0;
    double score = 0;

    auto operator<=>(const Sums&) const = default;
  };

  void accumulate(const Model& model, std::span<const float> scores, double weight, std::size_t first,
                  std::span<const std::size_t> class_indices);

  std::size_t classes_;
  std::vector<Sums> sums_;       ///< [samples, classes]
  std::vector<double> weights_;  ///< the total weight in each sample's sums
};

/// Calls `use(first, scores)` for one block of the split's samples after another, so that the memory does not
/// grow with samples times classes.
void score_in_blocks(const Committee& committee, const Split& split, const Device& device,
                     const Averaging& averaging,
                     const std::function<void(std::size_t first, const EnsembleScores&)>& use);

}  // namespace perceptile
