// A sweep's first launch, which is a few microseconds of latency.
#include "online/sweep.hpp"
#include "tile/check.hpp"
#include "tile/launch.cuh"

namespace perceptile::online {
namespace {

constexpr int fetch_threads = 256;

__global__ void __launch_bounds__(fetch_threads) fetch_kernel(SweepState* state, tile::Global<__half> block) {
  tile::admit_next_kernel();  // so that launch must not read the weights early: the commit may still be
                              // running
  tile::await_earlier_kernels();
  const WalkProgress now = state->progress.settled();
  const bool first_sweep = now.walk.block_sweeps == 0;
  const std::int64_t at = std::int64_t{blockIdx.x} * fetch_threads + threadIdx.x;
  if (at == 0) {
    state->current = {.targets = state->job.targets.from(now.walk.first),
                      .scores = state->job.scores + std::int64_t{now.walk.first} * state->job.classes,
                      .rows = now.diverged != 0 ? 0 : now.walk.rows,
                      .chunk_rows = now.walk.chunk_rows(),
                      .number = now.walk.block_sweeps,
                      .gains = now.walk.gains,
                      .decay = state->job.decay,
                      .is_first = first_sweep ? 1 : 0,
                      .input_grams = now.expects_two && now.walk.block_sweeps == 1 ? 0 : 1};
  }
  if (!first_sweep || at >= block.rows * block.pitch / 8) return;
  const auto* from = reinterpret_cast<const uint4*>(state->job.inputs + now.walk.first * block.pitch);
  reinterpret_cast<uint4*>(block.data)[at] = at < now.walk.rows * block.pitch / 8 ? from[at] : uint4{};
}

}  // namespace

void begin_sweep(SweepState* state, tile::Global<__half> block, cudaStream_t stream) {
  const dim3 blocks(ceil_div<std::int64_t>(block.rows * block.pitch / 8, fetch_threads));
  check(tile::launch(fetch_kernel, {blocks, fetch_threads}, stream, state, block), "start a sweep");
}

}  // namespace perceptile::online
