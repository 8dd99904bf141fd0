// From the scores of one or more nets to guesses.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "perceptile/committee.hpp"

namespace perceptile {

/// Ranks the classes of each sample by their mean confidence. Confidences saturate, so the summed scores
/// settle a tie, and then the order of the classes. One vote is thus ranked by its scores.
class Ballot {
 public:
  Ballot(std::size_t samples, std::size_t classes);

  /// Counts a net's scores, [count, classes], for the samples from `first` on. Its class k is class
  /// `places[k]` here, or with no `places` class k. Throws an Error if a score is not finite.
  void cast(const Network& network, std::span<const float> scores, std::size_t first = 0,
            std::span<const std::size_t> places = {});

  /// The same, as one vote, for a net that has seen `views` versions of the samples. `scores_of(view)` gives
  /// each one's. Under cross-entropy the vote is the softmax of their mean log-probabilities, and under
  /// squared error their mean confidence.
  void cast_averaged(const Network& network, int views,
                     const std::function<std::vector<float>(int)>& scores_of, std::size_t first,
                     std::span<const std::size_t> places);

  /// Each sample must have had a vote.
  [[nodiscard]] std::vector<Guesses> guesses() const;

 private:
  struct Sums {
    double confidence = 0;
    double score = 0;

    auto operator<=>(const Sums&) const = default;
  };

  void add(const Network& network, std::span<const float> scores, double weight, std::size_t first,
           std::span<const std::size_t> places);

  std::size_t classes_;
  std::vector<Sums> sums_;     ///< [samples, classes]
  std::vector<double> votes_;  ///< their summed weights, for each sample
};

}  // namespace perceptile
