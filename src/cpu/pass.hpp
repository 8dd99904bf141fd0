// Many rows at once through a net, as matrix products that a team shares tile by tile. Scoring, mini-batches
// and sweeps are all made of these pieces.
#pragma once

#include <cstdint>
#include <vector>

#include "cpu/blas.hpp"
#include "cpu/learner.hpp"

namespace perceptile::cpu {

/// Functions that take a `Worker` are called by the whole team, and return when all of it is done.
class Pass {
 public:
  /// Throws an Error if `capacity` rows cannot fit in memory.
  Pass(const Network& net, float smoothing, Index capacity, Team team);

  [[nodiscard]] Index capacity() const { return std::ssize(labels_); }

  /// Takes in samples [first, first + count).
  void fetch(const Samples& samples, Index first, Index count);

  /// These cover `rows` of what was fetched. `input` includes the constant 1.
  [[nodiscard]] View input(int layer, Interval rows) const { return input_[layer].with_rows(rows); }
  [[nodiscard]] View delta(int layer, Interval rows) const { return delta_[layer].with_rows(rows); }
  [[nodiscard]] View scores(Interval rows) const { return z_.back().with_rows(rows); }

  void forward(const Worker& worker, const Layers& weights, Interval rows) const;
  /// Each row's loss, and the last layer's deltas.
  void judge(const Worker& worker, Interval rows);
  void backward(const Worker& worker, const Layers& weights, Interval rows) const;

  /// Adds the losses and errors of rows that were judged.
  void add_to(PassTotals& totals, Interval rows) const;

 private:
  Network net_;
  float smoothing_;
  Team team_;
  std::vector<Matrix> input_;
  std::vector<Matrix> z_;  ///< a hidden layer's gives way to its slopes
  std::vector<Matrix> delta_;
  std::vector<std::int32_t> labels_;
  std::vector<float> loss_;
};

}  // namespace perceptile::cpu
