// The output-layer solve of kernels/reference/sweep.hpp through OpenBLAS, in fp32. Each share owns whole
// groups of classes, and takes them through all the rows.
#pragma once

#include <vector>

#include "engine/cpu/pass.hpp"
#include "online/sweep_control.hpp"

namespace perceptile::cpu {

class OutputSolve {
 public:
  struct Call {
    online::BlockWalk walk;
    float rate;
    online::Decay decay;
    View weights;      ///< the output layer's
    View output_gram;  ///< of that layer's inputs
    View hidden_gram;  ///< of the last hidden layer's inputs, or zeros
  };

  OutputSolve(const Network& net, float smoothing, Index capacity, const Team& team);

  /// Replaces the last sweep's output deltas in `pass`, and moves its scores to match. The whole team calls
  /// it.
  void run(const Worker& worker, const Call& call, const Pass& pass);

  /// Of the last run.
  [[nodiscard]] online::SweepSums sums() const;

 private:
  void watch(View hidden_outputs);
  void find_products(const Call& call, const Pass& pass, Interval group) const;
  void add_coupling(const Call& call, online::SweepSums& sums) const;
  void solve_group(const Call& call, const Pass& pass, Interval group, online::SweepSums& sums) const;

  Network net_;
  float smoothing_;
  const Team& team_;
  std::vector<reference::OutputRow<float>> rows_;
  Matrix change_;    ///< of the deltas since the last sweep
  Matrix sloped_;    ///< as reference::sloped_weights
  Matrix products_;  ///< its rows with each other, within each group
  Matrix u_, v_;     ///< the two terms, in this sweep
  Matrix hidden_;    ///< v before it has passed through the weights
  Matrix first_scores_;
  Matrix watched_;  ///< outputs of the last hidden layer, in the last sweep
  online::SweepSums watched_sums_;
  std::vector<online::SweepSums> sums_;  ///< for each group
};

}  // namespace perceptile::cpu
