// Both kernels are a few microseconds of latency. The judge is one block, so that its sums need no second
// pass.
#include "elementwise/row_loss.cuh"
#include "online/sweep.hpp"
#include "tile/check.hpp"
#include "tile/launch.cuh"

namespace perceptile::online {
namespace {

constexpr int fetch_threads = 256;
constexpr int judge_threads = 1024;

__global__ void __launch_bounds__(fetch_threads)
    fetch_kernel(const SweepState* state, tile::Global<__half> block) {
  tile::await_earlier_kernels();
  const SweepState now = state->settled();
  if (now.fetch == 0) return;
  const auto* from = reinterpret_cast<const uint4*>(now.inputs + now.walk.first * block.pitch);
  const std::int64_t at = std::int64_t{blockIdx.x} * fetch_threads + threadIdx.x;
  if (at >= block.rows * block.pitch / 8) return;
  reinterpret_cast<uint4*>(block.data)[at] = at < now.walk.rows * block.pitch / 8 ? from[at] : uint4{};
}

__global__ void __launch_bounds__(judge_threads) judge_kernel(const JudgeCall call) {
  const int classes = call.scores.cols;
  const int lanes = elementwise::lanes_per_row(call.scores.rows, classes, judge_threads);
  tile::await_earlier_kernels();
  SweepState state = call.state->settled();
  if (state.diverged != 0) return;

  float moved = 0;
  float size = 0;
  for (int first = 0; first < call.scores.rows; first += judge_threads / lanes) {
    const int row = first + static_cast<int>(threadIdx.x) / lanes;
    const bool live = row < state.walk.rows;
    const float* z = call.scores.at(row, 0);
    const int label = live ? state.labels[state.walk.first + row] : 0;
    elementwise::row_loss(call.loss, z, live ? classes : 0, label, lanes, [&](int k, float delta) {
      float& previous = call.previous[std::int64_t{row} * classes + k];
      const __half scaled = __float2half_rn(call.delta_scale * delta);
      moved += (delta - previous) * (delta - previous);
      // A squashed output can have a finite delta although its score, or the delta once scaled, has
      // overflowed.
      size += isfinite(z[k]) && isfinite(__half2float(scaled)) ? delta * delta : INFINITY;
      state.scores[std::int64_t{state.walk.first + row} * classes + k] = z[k];
      previous = delta;
      *call.delta.at(row, k) = scaled;
    });
    if (live || row >= call.scores.rows) continue;
    for (int k = static_cast<int>(threadIdx.x) % lanes; k < classes; k += lanes)
      *call.delta.at(row, k) = __half{0.0F};
  }
  moved = tile::reduce_block(moved);
  size = tile::reduce_block(size);
  if (threadIdx.x != 0) return;

  state.before = state.walk;
  const Verdict verdict = state.walk.judge(moved, size, call.tolerance);
  state.correct_backward = state.correct_forward;
  state.correct_forward = state.make_grams = verdict == Verdict::again ? 1 : 0;
  state.fetch = verdict == Verdict::again ? 0 : 1;
  state.promised = verdict == Verdict::commit;
  state.commit = state.promised ? 1 : 0;
  state.diverged = verdict == Verdict::diverged ? 1 : 0;
  *call.state = state;
}

}  // namespace

void fetch_block(const SweepState* state, tile::Global<__half> block, cudaStream_t stream) {
  const dim3 blocks(ceil_div<std::int64_t>(block.rows * block.pitch / 8, fetch_threads));
  check(tile::launch(fetch_kernel, {blocks, fetch_threads}, stream, state, block), "start a sweep");
}

void judge_sweep(const JudgeCall& call, cudaStream_t stream) {
  check(tile::launch(judge_kernel, {dim3(1), judge_threads}, stream, call), "start a sweep");
}

}  // namespace perceptile::online
