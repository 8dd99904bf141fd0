// kernels/reference/sweep.hpp through OpenBLAS, in fp32.
#pragma once

#include "cpu/pass.hpp"
#include "online/sweep_control.hpp"

namespace perceptile::cpu {

/// The sweeps over one block of samples, from weights that do not change until `commit`.
class SweepBlock {
 public:
  SweepBlock(const Network& net, float smoothing, Index capacity, Team& team);

  [[nodiscard]] Index capacity() const { return pass_.capacity(); }
  void fetch(const Samples& samples, Index first, Index count) { pass_.fetch(samples, first, count); }

  /// Sweeps the walk's rows until it has any verdict but `again`.
  online::Verdict converge(online::BlockWalk& walk, const Layers& weights, float rate, float tolerance);
  void commit(Layers& weights, PassTotals& totals) const;

 private:
  void forward(const Worker& worker, const Layers& weights, int sweeps_done);
  void backward(const Worker& worker, const Layers& weights) const;
  /// overlaps = low(keys keys^T). The inputs' column of ones supplies the 1 in A A^T + 1.
  void find_overlaps(const Worker& worker, View keys, View overlaps) const;
  /// result -= rate * (a tile of overlaps * values)
  void subtract_earlier_rows(Tile tile, View overlaps, View values, View result) const;
  online::Verdict judge(online::BlockWalk& walk, float tolerance);

  Team& team_;
  int last_;
  Pass pass_;
  Matrix first_product_;  ///< the first layer's inputs are the same in every sweep, so these two are kept
  Matrix first_overlaps_;
  Matrix overlaps_;
  Matrix earlier_delta_;  ///< the last layer's, from the sweep before
  Interval rows_;
  float rate_ = 0;
};

}  // namespace perceptile::cpu
