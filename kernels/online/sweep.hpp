// The two small kernels that turn a mini-batch's products into the `sweep` engine. With them a sweep is
// always the same list of launches, and the device alone decides, through gates, which of them do any work.
#pragma once

#include <cuda_fp16.h>
#include <cuda_runtime_api.h>

#include "elementwise/elementwise.hpp"
#include "online/sweep_control.hpp"

namespace perceptile::online {

/// Lives on the device. The host writes it before a walk, and reads it to see how far that has come.
struct SweepState {
  BlockWalk walk;
  const __half* inputs = nullptr;  ///< the walk's samples
  const std::int32_t* labels = nullptr;
  float* scores = nullptr;
  float factor = 0;  ///< -rate / the deltas' scale: turns a product with deltas into a change
  int diverged = 0;

  // Gates, in the order in which a sweep meets them.
  int fetch = 1;
  int correct_forward = 0;
  int correct_backward = 0;
  int make_grams = 0;
  int commit = 0;

  /// The verdict comes before the sweep's backward pass, which closes `commit` again if it overflows.
  bool promised = false;
  BlockWalk before{};

  /// The state with such a verdict taken back. Whoever reads the state after a backward pass goes through
  /// this.
  [[nodiscard]] PERCEPTILE_PORTABLE SweepState settled() const {
    SweepState state = *this;
    if (promised && commit == 0) {
      state.walk = before;
      state.diverged = state.walk.judge(INFINITY, INFINITY, 0) == Verdict::diverged ? 1 : 0;
      state.promised = false;
    }
    return state;
  }
};

/// If a new block has begun, copies its samples to `block`, which has the same pitch as they. The rows past
/// its end become zeros: they stay in every product, where a sample that overflows would spoil the others
/// even with a delta of zero.
void fetch_block(const SweepState* state, tile::Global<__half> block, cudaStream_t stream);

struct JudgeCall {
  SweepState* state;
  elementwise::LossSettings loss;
  float tolerance;
  float delta_scale;
  tile::Global<const float> scores;  ///< this sweep's, [length, classes]
  float* previous;                   ///< the last sweep's output deltas, as `scores`
  tile::Global<__half> delta;
};

/// Turns the scores into output deltas, which are zero past the block's end. Then gives the verdict and sets
/// the gates.
void judge_sweep(const JudgeCall& call, cudaStream_t stream);

}  // namespace perceptile::online
