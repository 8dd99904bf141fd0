// The loss of a warp's 16 rows, on their scores as the tensor cores leave them: four lanes share a row, and
// each has a part in two rows.
#pragma once

#include "elementwise/loss_term.cuh"
#include "elementwise/tally_share.cuh"
#include "fused/chain.cuh"
#include "reference/loss.hpp"

namespace perceptile::fused {

using reference::Fault;

template <typename T>
class Judge {
 public:
  /// For the rows from `first` on, of which those before `end` count. Their labels and weights are asked for
  /// here, and looked at only in `run`.
  __device__ Judge(const Steps<T>& steps, int first, int end)
      : steps_(steps), row_(first + group()), rows_left_(end - row_) {
    const std::int32_t* const targets[] = {target<std::int32_t>(0), target<std::int32_t>(1)};
    const auto each = [&](auto body) {
      if (counts(0)) body(0);
      if (counts(1)) body(1);
    };
    if (has_labels()) each([&](int half) { labels_[half] = targets[half][0]; });
    if (steps.targets.element == Element::int64)
      each([&](int half) { high_words_[half] = targets[half][1]; });
    if (!has_labels()) each([&](int half) { tile::prefetch(targets[half]); });
    if (const auto* weights = static_cast<const float*>(steps.weights.data))
      each([&](int half) { weights_[half] = weights[(row_ + 8 * half) * steps.weights.stride]; });
  }

  /// `scores(unit)` gives those of 16 units, and `keep(unit, deltas)` takes their deltas, which are zero in
  /// all padding. Returns the first thing that is wrong with this lane's values.
  template <typename Scores, typename Keep>
  __device__ Fault run(elementwise::TallyShare& tally, Scores scores, Keep keep) {
    const int outputs = steps_.stack.plan.outputs;
    Strip<16> z;
    // Two passes: for the softmax's denominator, and for the deltas.
#pragma unroll 1
    for (int unit = 0; unit < outputs; unit += 16) add_to_softmax(z = scores(unit), unit);
#pragma unroll 1
    for (int unit = outputs - 16; true; z = scores(unit -= 16)) {
      keep(unit, deltas(z, unit, tally));
      if (unit == 0) break;
    }
    Fault fault = Fault::none;
    if (has_labels()) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const float best =
            tile::reduce_lanes(winners_[half], 4, [](float a, float b) { return fminf(a, b); });
        const float label = high_words_[half] == 0 ? static_cast<float>(labels_[half]) : -1;
        if (counts(half) && member() == 0 && best != label) ++tally.errors;
        if (!accepts(Fault::label, label)) fault = Fault::label;
      }
    }
    if (steps_.weights.data != nullptr &&
        !(accepts(Fault::weight, weights_[0]) && accepts(Fault::weight, weights_[1])))
      fault = Fault::weight;
    if (!accepts(Fault::target, targets_times_zero_)) fault = Fault::target;
    return fault == Fault::none && !tally.is_finite() ? Fault::loss : fault;
  }

 private:
  [[nodiscard]] __device__ bool counts(int half) const { return 8 * half < rows_left_; }
  [[nodiscard]] __device__ bool has_labels() const { return is_integer(steps_.targets.element); }
  [[nodiscard]] __device__ int classes() const { return steps_.classes; }
  [[nodiscard]] __device__ bool accepts(Fault kind, float value) const {
    return reference::Transfer{.check = kind, .classes = classes()}.accepts(value);
  }
  template <typename Value>
  [[nodiscard]] __device__ const Value* target(int half) const {
    const std::int64_t stride = steps_.targets.stride << (steps_.targets.element == Element::int64 ? 1 : 0);
    return static_cast<const Value*>(steps_.targets.data) + row_ * stride + 8 * half * stride;
  }

  __device__ void add_to_softmax(Strip<16> z, int unit) {
    if (!has_labels() && steps_.loss.kind != Loss::cross_entropy) return;
    z.map([&](float score, int /*row*/, int col) { return unit + col < classes() ? score : -INFINITY; });
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float* v = z.values + 2 * half;
      const float own = fmaxf(fmaxf(v[0], v[1]), fmaxf(v[4], v[5]));
      const float peak = fmaxf(peaks_[half], tile::reduce_lanes(own, 4, tile::Max{}));
      // __expf loses accuracy only where its result is negligible: no argument here is positive.
      const float added =
          __expf(v[0] - peak) + __expf(v[1] - peak) + __expf(v[4] - peak) + __expf(v[5] - peak);
      sums_[half] = sums_[half] * __expf(peaks_[half] - peak) + tile::reduce_lanes(added, 4);
      peaks_[half] = peak;
    }
  }

  __device__ Operand<T, 16> deltas(const Strip<16>& z, int unit, elementwise::TallyShare& tally) {
    const elementwise::LossSettings& loss = steps_.loss;
    const int first = unit + z.col(0);
    const int ends[] = {counts(0) ? classes() - first : 0, counts(1) ? classes() - first : 0};
    const auto each = [&](auto body) {
#pragma unroll
      for (int i = 0; i < z.size; ++i) {
        const int offset = i / 4 * 8 + i % 2;
        body(i, i / 2 % 2, first + offset, offset < ends[i / 2 % 2]);
      }
    };

    float wanted[Strip<16>::size];
    if (has_labels()) {
      const float off = __fdividef(loss.smoothing, static_cast<float>(classes()));
      const float no = reference::label_target(loss.kind, off);
      const float yes = reference::label_target(loss.kind, 1 - loss.smoothing + off);
      each([&](int i, int half, int k, bool real) {
        wanted[i] = k == labels_[half] ? yes : no;
        if (real && z.values[i] == peaks_[half])
          winners_[half] = fminf(winners_[half], static_cast<float>(k));
      });
    } else {
      const float* const rows[] = {target<float>(0) + first, target<float>(1) + first};
      each([&](int i, int half, int k, bool real) { wanted[i] = real ? rows[half][k - first] : 0; });
      for (const float value : wanted) targets_times_zero_ = fmaf(value, 0, targets_times_zero_);
    }

    const elementwise::Softmax softmax[] = {{peaks_[0], __logf(sums_[0])}, {peaks_[1], __logf(sums_[1])}};
    float scaled[Strip<16>::size];
    float losses[2] = {};
    elementwise::with_loss_term(loss, [&](auto term_of) {
      each([&](int i, int half, int /*k*/, bool real) {
        const reference::LossTerm<float> term = term_of(z.values[i], wanted[i], softmax[half]);
        scaled[i] = real ? steps_.delta_scale * weights_[half] * term.delta : 0;
        losses[half] += real ? term.loss : 0;
      });
    });
    tally.loss += weights_[0] * losses[0] + weights_[1] * losses[1];
    float times_zero = 0;
    for (const float score : z.values) times_zero = fmaf(score, 0, times_zero);
    if (times_zero != 0) ++tally.overflows;
    Operand<T, 16> rounded;
    for (int i = 0; i < z.size; i += 2) rounded.word(i) = tile::pack<T>(scaled[i], scaled[i + 1]);
    return rounded;
  }

  const Steps<T>& steps_;
  int row_;
  int rows_left_;
  std::int32_t labels_[2] = {};
  std::int32_t high_words_[2] = {};
  float weights_[2] = {1, 1};
  float peaks_[2] = {-INFINITY, -INFINITY};
  float sums_[2] = {};
  float winners_[2] = {INFINITY, INFINITY};  ///< the first class with the highest score
  float targets_times_zero_ = 0;
};

}  // namespace perceptile::fused
