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

  /// Adds a net's scores, [count, classes], for the samples from `first` on. Its class k is class
  /// `class_indices[k]` here, or with no `class_indices` class k. Throws an Error if a score is not finite.
  void add(const Network& network, std::span<const float> scores, std::size_t first = 0,
           std::span<const std::size_t> class_indices = {});

  /// The same, with the weight of one net, for a net that has seen `views` versions of the samples.
  /// `scores_of(view)` gives each one's. Under cross-entropy it adds the softmax of their mean
  /// log-probabilities, and under squared error their mean confidence.
  void add_views(const Network& network, int views, const std::function<std::vector<float>(int)>& scores_of,
                 std::size_t first, std::span<const std::size_t> class_indices);

  /// Each sample must have been scored.
  [[nodiscard]] std::vector<Guesses> guesses() const;

 private:
  struct Sums {
    double confidence = 0;
    double score = 0;

    auto operator<=>(const Sums&) const = default;
  };

  void accumulate(const Network& network, std::span<const float> scores, double weight, std::size_t first,
                  std::span<const std::size_t> class_indices);

  std::size_t classes_;
  std::vector<Sums> sums_;       ///< [samples, classes]
  std::vector<double> weights_;  ///< the total weight in each sample's sums
};

}  // namespace perceptile
