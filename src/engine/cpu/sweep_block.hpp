// kernels/reference/sweep.hpp through OpenBLAS, in fp32.
#pragma once

#include "engine/cpu/output_solve.hpp"
#include "perceptile/recipe.hpp"

namespace perceptile::cpu {

/// The sweeps over one block of samples, from weights that do not change until `commit`.
class SweepBlock {
 public:
  SweepBlock(const Network& net, const Recipe& recipe, Index capacity, Team& team);

  [[nodiscard]] Index capacity() const { return pass_.capacity(); }
  void bind(const Batch& block) { pass_.bind(block); }

  /// Sweeps the walk's rows until it has any verdict but `again`.
  online::Verdict converge(online::BlockWalk& walk, const Layers& weights, float rate);
  void commit(Layers& weights);

 private:
  void forward(const Worker& worker, const Layers& weights, const online::BlockWalk& walk);
  void backward(const Worker& worker, const Layers& weights) const;
  [[nodiscard]] View input_gram(int layer) const;
  /// gram = low(keys keys^T). The inputs' column of ones supplies the 1 in A A^T + 1.
  void find_gram(const Worker& worker, View keys, View gram) const;
  /// result -= rate * (a tile of gram * values)
  void add_low_term(Tile tile, View gram, View values, View result) const;
  /// Multiplies each row by what is left of the weights when it meets them.
  void apply_decay(Tile tile, View result) const;

  Team& team_;
  int last_;
  float weight_decay_;
  online::StopRule rule_;
  Pass pass_;
  OutputSolve solve_;
  Matrix first_product_;  ///< the first layer's inputs are the same in every sweep, so these two are kept
  Matrix first_gram_;
  Matrix hidden_gram_;  ///< the last hidden layer's, which the solve needs after the output layer's product
  Matrix gram_;
  Interval rows_;
  float rate_ = 0;
  online::Decay decay_;
};

}  // namespace perceptile::cpu
