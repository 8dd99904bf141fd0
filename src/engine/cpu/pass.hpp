// Many rows at once through a net, as matrix products that a team shares tile by tile. Scoring, mini-batches
// and sweeps are all made of these pieces.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "engine/cpu/blas.hpp"
#include "engine/cpu/team.hpp"
#include "engine/learner.hpp"
#include "perceptile/network.hpp"

namespace perceptile::cpu {

/// One value for each parameter of a net. A layer is [outputs, inputs + 1], with the biases as its last
/// column.
using Layers = std::vector<Matrix>;

/// With the column of ones.
inline View inputs_of(const Batch& batch) {
  return {static_cast<float*>(batch.inputs), batch.rows, batch.width + 1, batch.pitch};
}

/// Functions that take a `Worker` are called by the whole team, and return when all of it is done. `rows`
/// picks from the bound batch, and tiles are measured from its start.
class Pass {
 public:
  /// Fills `result`, one tile of a layer's summed inputs or of the gradient that it sends down.
  using Product = std::function<void(Tile tile, View result)>;

  /// Throws an Error if `capacity` rows cannot fit in memory.
  Pass(const Network& net, float smoothing, Index capacity, const Team& team);

  [[nodiscard]] Index capacity() const { return z_.back().rows; }

  /// The batch must stay as it is while it is in use.
  void bind(const Batch& batch) { batch_ = batch; }

  /// With the column of ones.
  [[nodiscard]] View input(int layer, Interval rows) const {
    return (layer == 0 ? inputs_of(batch_) : View(outputs_[layer - 1])).with_rows(rows);
  }
  [[nodiscard]] View delta(int layer, Interval rows) const { return delta_[layer].with_rows(rows); }
  [[nodiscard]] View slopes(int hidden_layer, Interval rows) const {
    return z_[hidden_layer].with_rows(rows);
  }
  [[nodiscard]] View scores(Interval rows) const { return z_.back().with_rows(rows); }
  [[nodiscard]] reference::RowTarget target(Index row) const { return batch_.targets[row]; }

  /// The part of the rows that a share takes, where work is divided by rows.
  [[nodiscard]] Interval share_of(Interval rows, int share) const {
    const Interval part = part_of(rows.size(), share, team_.shares());
    return {rows.begin + part.begin, rows.begin + part.end};
  }

  /// Ordinary propagation through the whole net.
  void forward(const Worker& worker, const Layers& weights, Interval rows) const;
  void backward(const Worker& worker, const Layers& weights, Interval rows) const;

  /// One layer of it, around a product of the caller's.
  void forward_layer(const Worker& worker, int layer, Interval rows, const Product& product) const;
  void backward_layer(const Worker& worker, int layer, Interval rows, const Product& product) const;

  /// Each row's loss, which goes to the batch, and the last layer's deltas.
  void loss(const Worker& worker, Interval rows) const;

  /// target = beta * target + alpha * (a tile of the layer's gradient, summed over the rows)
  void add_gradient(int layer, Interval rows, Tile tile, float alpha, float beta, View target) const;

  /// Copies the rows' scores to the batch.
  void write_scores(const Worker& worker, Interval rows) const;

 private:
  Network net_;
  float smoothing_;
  const Team& team_;
  Batch batch_;
  std::vector<Matrix> outputs_;  ///< of the hidden layers
  std::vector<Matrix> z_;        ///< a hidden layer's gives way to its slopes
  std::vector<Matrix> delta_;
};

}  // namespace perceptile::cpu
