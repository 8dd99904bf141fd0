// What a model makes of each sample: its two best classes, and how sure it is.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "model/backend.hpp"
#include "perceptile/model.hpp"

namespace perceptile::report {

struct Guess {
  int label = -1;        ///< an index into the model's classes; -1 for the second guess of a net with one
  float confidence = 0;  ///< from 0 to 1; those of all classes add up to at most 1
};

using Guesses = std::array<Guess, 2>;

/// Scores on the CPU's threads, in fp32. The model must outlive it.
class Guesser {
 public:
  explicit Guesser(const Model& model);

  /// The labels are not used. Throws an Error if the model takes another kind of input.
  [[nodiscard]] std::vector<Guesses> guess(const Split& split) const;

 private:
  const Model* model_;
  std::unique_ptr<Backend> backend_;
};

/// The samples at `indices`, in that order.
Split subset(const Split& split, std::span<const std::size_t> indices);

}  // namespace perceptile::report
