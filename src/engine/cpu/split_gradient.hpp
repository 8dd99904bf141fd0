// A narrow layer's gradient over many rows, as split-K. Each share multiplies the rows that it has just
// propagated, which are in its own cache, where a tile of the product would read every row from the others.
#pragma once

#include <vector>

#include "engine/cpu/pass.hpp"

namespace perceptile::cpu {

class SplitGradient {
 public:
  SplitGradient(const Network& net, const Team& team) : net_(net), team_(team), partials_(net.layers()) {}

  /// Makes room for steps of up to that many rows.
  void reserve(Index rows);

  /// The whole team works out its partial sums, for the layers that gain by them.
  void start(const Worker& worker, const Pass& pass, Interval rows) const;

  /// As `Pass::add_gradient`, after `start` on the same rows.
  void add(const Pass& pass, int layer, Interval rows, Tile tile, float alpha, float beta, View target) const;

 private:
  [[nodiscard]] bool splits(int layer, Index rows) const;

  const Network& net_;
  const Team& team_;
  std::vector<std::vector<Matrix>> partials_;  ///< for each layer, one for each share or none
};

}  // namespace perceptile::cpu
