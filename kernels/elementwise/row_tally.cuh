#pragma once

#include "elementwise/row_loss.cuh"

namespace perceptile::elementwise {

/// A thread's share of the losses and errors of some rows.
class RowTally {
 public:
  /// As `row_loss`, for every loss. The deltas are times the row's `weight`.
  template <typename Emit>
  __device__ void add(const LossSettings& settings, const float* z, int classes, reference::RowTarget wanted,
                      float weight, int lanes, Emit emit) {
    const int first = tile::lane() & (lanes - 1);
    const float labelled = classes > 0 ? z[wanted.label] : 0;
    float rivals = 0;  // classes that win against the label, as in reference::best_class
    const auto each = [&](int k, float delta) {
      if (z[k] > labelled || (z[k] == labelled && k < wanted.label)) ++rivals;
      if (!isfinite(z[k])) ++overflows_;
      emit(k, weight * delta);
    };
    float loss = 0;
    if (is_robust(settings.kind)) {
      for (int k = first; k < classes; k += lanes) {
        const auto term = reference::robust_term(settings.kind, settings.huber_delta, z[k] - wanted.values[k]);
        loss += term.loss;
        each(k, term.delta);
      }
    } else {
      loss = row_loss(settings, z, classes, wanted, lanes, each);
    }
    loss_ += weight * loss;
    if (tile::reduce_lanes(rivals, lanes) > 0 && first == 0 && wanted.values == nullptr) ++errors_;
  }

  [[nodiscard]] __device__ bool is_finite() const { return overflows_ == 0 && isfinite(loss_); }

  /// The whole block adds its shares to its own part of the totals, in a fixed order.
  __device__ void commit(Tally& part, std::int64_t rows) const {
    const float loss = tile::reduce_block(loss_);
    const float errors = tile::reduce_block(errors_);
    const float overflows = tile::reduce_block(overflows_);
    if (threadIdx.x != 0) return;
    part.loss += loss;
    part.errors += static_cast<std::int64_t>(errors);
    part.overflows += static_cast<std::int64_t>(overflows);
    part.rows += rows;
  }

 private:
  float loss_ = 0;
  float errors_ = 0;
  float overflows_ = 0;
};

}  // namespace perceptile::elementwise
