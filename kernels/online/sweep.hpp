// The kernels that turn a mini-batch's products into the `sweep` engine. With them a sweep is always the same
// list of launches, and the device alone decides, through gates, which of them do any work.
#pragma once

#include <cuda_fp16.h>
#include <cuda_runtime_api.h>

#include "elementwise/elementwise.hpp"
#include "gemm/card.hpp"
#include "online/sweep_control.hpp"

namespace perceptile::online {

/// What stays the same throughout a walk.
struct WalkJob {
  const __half* inputs = nullptr;
  reference::Targets targets{};
  float* scores = nullptr;
  int classes = 0;
  float factor = 0;  ///< -rate / the deltas' scale: turns a product with deltas into a change
  Decay decay{};
};

/// What the verdicts have led to.
struct WalkProgress {
  BlockWalk walk;
  int diverged = 0;
  /// The last block was done after two sweeps with much to spare. So this one's second makes no Gram matrices
  /// for a third, and if one is needed after all, it is not trusted to show all that still moves.
  bool expects_two = false;

  int commit = 0;  ///< the commit's gate
  float commit_factor = 0;
  float commit_lost = 0;

  /// The verdict comes before the sweep's backward pass, which closes `commit` again if it overflows.
  bool promised = false;
  BlockWalk before{};

  /// With such a verdict taken back. Whoever reads the progress after a backward pass goes through this.
  [[nodiscard]] PERCEPTILE_PORTABLE WalkProgress settled() const {
    WalkProgress progress = *this;
    if (promised && commit == 0) {
      progress.walk = before;
      progress.diverged = progress.walk.test_convergence({.size = INFINITY}, {}) == Verdict::diverged ? 1 : 0;
      progress.promised = false;
    }
    return progress;
  }
};

/// The sweep that is under way. Its first launch writes this, and the others read it even beside its verdict.
struct CurrentSweep {
  reference::Targets targets{};  ///< the block's
  float* scores = nullptr;
  int rows = 0;  ///< none once the walk has diverged
  int chunk_rows = 0;
  int number = 0;  ///< in its block, from 0: the gate of the backward `low` terms
  Gains gains{};
  Decay decay{};
  int is_first = 0;
  int input_grams = 0;  ///< a gate: another sweep is likely to follow
};

/// Lives on the device. The host writes it before a walk, and reads it to see how far that has come.
struct alignas(16) SweepState {
  WalkJob job;
  WalkProgress progress;
  CurrentSweep current{};
};

/// Sets `current`. If a new block has begun, copies its samples to `block`, which has the same pitch as they.
/// The rows past its end become zeros: they stay in every product, where a sample that overflows would spoil
/// the others even with a delta of zero.
void begin_sweep(SweepState* state, tile::Global<__half> block, cudaStream_t stream);

struct SolveCall {
  SweepState* state;
  elementwise::LossSettings loss;
  StopRule rule;
  float delta_scale;
  tile::Global<const float> scores;    ///< this sweep's, [length, classes]
  tile::Global<const __half> inputs;   ///< the output layer's, without the ones
  tile::Global<const __half> weights;  ///< its own. The launch just before must not write these or `saved`.
  Activation activation;
  tile::Global<const __half>
      saved;  ///< what the last hidden layer keeps for its slopes; empty if there is none
  /// Of the inputs of the output layer and of the layer below, packed as by gemm::LowerGram. They have the
  /// longest block's rows and columns, and without a hidden layer the second is zeros.
  tile::Global<const __half> output_gram, hidden_gram;
  tile::Global<__half> delta;  ///< the last sweep's output deltas, and then this one's
  std::byte* workspace;        ///< zeros at first, and then left to the solve
};

std::size_t solve_workspace_bytes(int max_length, int classes);

/// The multiprocessors that a solve occupies.
int solve_blocks(int length, int classes);

/// Turns the scores into output deltas, which are zero past the block's end. Then gives the verdict.
void solve_output_layer(const gemm::Card& card, const SolveCall& call, cudaStream_t stream);

}  // namespace perceptile::online
