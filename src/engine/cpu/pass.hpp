// Many rows at once through a net, as matrix products that a team shares tile by tile. Scoring, mini-batches
// and sweeps are all made of these pieces.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "engine/cpu/blas.hpp"
#include "engine/cpu/learner.hpp"

namespace perceptile::cpu {

/// Functions that take a `Worker` are called by the whole team, and return when all of it is done. `rows`
/// picks from what was fetched, and tiles are measured from its start.
class Pass {
 public:
  /// Fills `result`, one tile of a layer's summed inputs or of the gradient that it sends down.
  using Product = std::function<void(Tile tile, View result)>;

  /// Throws an Error if `capacity` rows cannot fit in memory.
  Pass(const Network& net, float smoothing, Index capacity, const Team& team);

  [[nodiscard]] Index capacity() const { return std::ssize(labels_); }

  /// Takes in samples [first, first + count).
  void fetch(const Samples& samples, Index first, Index count);

  /// With the column of ones.
  [[nodiscard]] View input(int layer, Interval rows) const { return input_[layer].with_rows(rows); }
  [[nodiscard]] View delta(int layer, Interval rows) const { return delta_[layer].with_rows(rows); }
  [[nodiscard]] View slopes(int hidden_layer, Interval rows) const {
    return z_[hidden_layer].with_rows(rows);
  }
  [[nodiscard]] View scores(Interval rows) const { return z_.back().with_rows(rows); }
  [[nodiscard]] std::int32_t label(Index row) const { return labels_[row]; }

  /// Ordinary propagation through the whole net.
  void forward(const Worker& worker, const Layers& weights, Interval rows) const;
  void backward(const Worker& worker, const Layers& weights, Interval rows) const;

  /// One layer of it, around a product of the caller's.
  void forward_layer(const Worker& worker, int layer, Interval rows, const Product& product) const;
  void backward_layer(const Worker& worker, int layer, Interval rows, const Product& product) const;

  /// Each row's loss, and the last layer's deltas.
  void judge(const Worker& worker, Interval rows);

  /// target = beta * target + alpha * (a tile of the layer's gradient, summed over the rows)
  void add_gradient(int layer, Interval rows, Tile tile, float alpha, float beta, View target) const;

  /// Adds the losses and errors of rows that were judged.
  void add_to(PassTotals& totals, Interval rows) const;

 private:
  Network net_;
  float smoothing_;
  const Team& team_;
  std::vector<Matrix> input_;
  std::vector<Matrix> z_;  ///< a hidden layer's gives way to its slopes
  std::vector<Matrix> delta_;
  std::vector<std::int32_t> labels_;
  std::vector<float> loss_;
};

}  // namespace perceptile::cpu
