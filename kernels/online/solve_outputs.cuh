// A warp's 16 rows of one group of classes in the output-layer solve: reference::OutputRow in the tensor
// cores' layout.
#pragma once

#include "online/sweep.hpp"
#include "tile/math.cuh"
#include "tile/mma.cuh"
#include "tile/quad.cuh"

namespace perceptile::online {

using ClassTile = tile::Strip<reference::class_group>;
using Left = tile::Fragment<__half, tile::Side::left>;
using Right = tile::Fragment<__half, tile::Side::right>;

/// Two neighbours to a word: the operand that the tile makes on the left of a product.
__device__ inline Left as_left(const ClassTile& values) {
  Left packed;
  for (int i = 0; i < 4; ++i)
    packed.words[i] = tile::pack<__half>(values.values[2 * i], values.values[2 * i + 1]);
  return packed;
}

__device__ inline float value_of(const Left& tile, int i) {
  const float2 pair = tile::unpack(tile.words[i / 2]);
  return i % 2 == 0 ? pair.x : pair.y;
}

/// A warp's scores, and what turns them into deltas. `Squash` is the output units' activation.
template <Loss Kind, Activation Squash>
class Outputs {
 public:
  ClassTile scores;

  __device__ Outputs(const SolveCall& call, const CurrentSweep& sweep, int first_row, int first_class)
      : first_row_(first_row), first_class_(first_class), rows_(sweep.rows), classes_(call.scores.cols) {
    const reference::Targets& targets = sweep.targets;
    const float off = __fdividef(call.loss.smoothing, static_cast<float>(classes_));
#pragma unroll
    for (int i = 0; i < ClassTile::size; ++i) {
      const int label = row(i) < rows_ && targets.are_labels() ? __ldcg(targets.labels + row(i)) : 0;
      targets_.values[i] =
          reference::label_target(Kind, col(i) == label ? 1 - call.loss.smoothing + off : off);
    }
    if (!targets.are_labels()) {
#pragma unroll
      for (int i = 0; i < ClassTile::size; ++i)
        targets_.values[i] = live(i) ? __ldcg(targets[row(i)].values + col(i)) : 0;
    }
    for (int half = 0; half < 2; ++half) {
      kept_[half] = sweep.decay.kept(row(2 * half));
      scale_[half] = call.delta_scale * sweep.decay.kept(-1 - row(2 * half));
    }
  }

  /// `log_sums` is given if softmax has several groups.
  __device__ void load(tile::Global<const float> all, const float* log_sums) {
#pragma unroll
    for (int i = 0; i < ClassTile::size; ++i) scores.values[i] = live(i) ? *all.at(row(i), col(i)) : 0;
    if (Kind == Loss::squared_error) return;
    if (log_sums == nullptr) {
      over_rows(base_, tile::Max{}, [&](int i) { return col(i) < classes_ ? scores.values[i] : -INFINITY; });
    } else {
      for (int half = 0; half < 2; ++half) base_[half] = row(2 * half) < rows_ ? log_sums[row(2 * half)] : 0;
      over_rows(others_, tile::Sum{}, [&](int i) { return weight(i, 0); });
      for (float& others : others_) others = fmaxf(1 - others, 0);
    }
  }

  [[nodiscard]] __device__ int row(int i) const { return first_row_ + ClassTile::row(i); }
  [[nodiscard]] __device__ int col(int i) const { return first_class_ + ClassTile::col(i); }
  [[nodiscard]] __device__ bool live(int i) const { return row(i) < rows_ && col(i) < classes_; }
  [[nodiscard]] __device__ float kept(int i) const { return kept_[i / 2 % 2]; }

  /// As they are stored: scaled, and rounded to fp16.
  [[nodiscard]] __device__ Left deltas(const ClassTile& shift) const {
    ClassTile result;
    [[maybe_unused]] float sums[2];
    if constexpr (Kind == Loss::cross_entropy)
      over_rows(sums, tile::Sum{}, [&](int i) { return result.values[i] = weight(i, shift.values[i]); });
#pragma unroll
    for (int i = 0; i < ClassTile::size; ++i) {
      float& delta = result.values[i];
      if constexpr (Kind == Loss::cross_entropy) {
        delta = __fdividef(delta, sums[i / 2 % 2] + others_[i / 2 % 2]) - targets_.values[i];
      } else {
        const float z = scores.values[i] + shift.values[i];
        delta = reference::squared_error_term<tile::FastMath<__half>>(Squash, z, targets_.values[i]).delta;
      }
      delta = live(i) ? scale_[i / 2 % 2] * delta : 0;
    }
    return as_left(result);
  }

 private:
  /// A class's part of softmax's denominator.
  [[nodiscard]] __device__ float weight(int i, float shift) const {
    return __expf(col(i) < classes_ ? scores.values[i] - base_[i / 2 % 2] + shift : -INFINITY);
  }

  /// Combines `value(i)` over each of this lane's two rows.
  template <typename Op, typename Value>
  __device__ static void over_rows(float (&result)[2], Op op, Value value) {
    for (int half = 0; half < 2; ++half) {
      const int i = 2 * half;
      result[half] =
          tile::reduce_lanes(op(op(value(i), value(i + 1)), op(value(i + 4), value(i + 5))), 4, op);
    }
  }

  int first_row_, first_class_, rows_, classes_;
  ClassTile targets_;
  float kept_[2], scale_[2];
  float base_[2] = {};    ///< what softmax subtracts from the scores
  float others_[2] = {};  ///< the other groups' part of its denominator
};

}  // namespace perceptile::online
