// The formulas of the output-layer solve that the reference loops, the CPU and the GPU share.
// docs/internals/online-backprop.md derives them.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "reference/loss.hpp"

namespace perceptile::reference {

/// The weights of the solve's two terms. Like its chunks, they decide how fast sweeps converge, and never to
/// what.
struct Gains {
  float output = 1;  ///< of the output layer's own updates
  float hidden = 0;  ///< of the last hidden layer's, as seen through the output layer's weights

  bool operator==(const Gains&) const = default;
};

/// Classes are solved in groups of this many, each apart from the others.
constexpr int class_group = 16;

/// A block's first rows stand for all of it in the hidden units' mean slopes.
constexpr int sampled_rows = 16;

/// One row of the output layer, as a sweep's forward pass has left it.
template <typename Real>
class OutputRow {
 public:
  OutputRow(const Network& net, Real smoothing, const Real* scores, RowTarget wanted)
      : net_(&net), smoothing_(smoothing), scores_(scores), wanted_(wanted) {
    if (net.loss != Loss::cross_entropy) return;
    const Softmax<Real> softmax = softmax_of(net.classes(), scores);
    log_sum_ = softmax.peak + softmax.log_sum;
  }

  /// The deltas of the group of classes from `first`, once their scores have moved by `shift` and no others
  /// have. Both arrays start at that group.
  void group_deltas(int first, const Real* shift, Real* delta) const {
    const int classes = net_->classes();
    const int count = std::min(class_group, classes - first);
    const Real* z = scores_ + first;
    const auto target = [&](int k) {
      return target_value(net_->loss, wanted_, first + k,
                          smoothed_label(first + k == wanted_.label, smoothing_, classes));
    };
    if (net_->loss == Loss::squared_error) {
      for (int k = 0; k < count; ++k)
        delta[k] = squared_error_term(net_->output_activation(), z[k] + shift[k], target(k)).delta;
      return;
    }
    Real others = classes > class_group ? 1 : 0;
    for (int k = 0; k < count; ++k) others -= std::exp(z[k] - log_sum_);
    Real sum = std::max(others, Real(0));
    for (int k = 0; k < count; ++k) sum += delta[k] = std::exp(z[k] - log_sum_ + shift[k]);
    for (int k = 0; k < count; ++k) delta[k] = delta[k] / sum - target(k);
  }

 private:
  const Network* net_;
  Real smoothing_;
  const Real* scores_;
  RowTarget wanted_;
  Real log_sum_ = 0;
};

}  // namespace perceptile::reference
