// Whole steps of a narrow net in one launch. A step has two phases, each of which ends at a barrier of the
// grid: blocks take rows through the net (rows.cuh), and then all of them share the update (update.cuh).
#pragma once

#include <cooperative_groups.h>

#include "fused/head.cuh"
#include "tile/together.cuh"

namespace perceptile::fused {

/// Calls `run(step)` and `update(step, constants, await_rows)` until the steps end or one is stopped, and
/// returns how many were whole. `update` is as in update.cuh.
template <typename T, typename Run, typename Update>
__device__ int take_steps(const Steps<T>& steps, reference::StepConstants<float>* constants, Run run,
                          Update update) {
  const cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  __shared__ std::int64_t before;
  if (threadIdx.x == 0) before = steps.state->steps;
  if (steps.stack.plan.head.parts > 0) grid.sync();
  int step = 0;
#pragma unroll 1
  while (true) {
    run(step);
    auto arrival = grid.barrier_arrive();
    // AdamW's powers take as long as the barrier, which the first thread attends to.
    if (const auto index = static_cast<int>(blockDim.x - 1 - threadIdx.x); step == 0 && index < steps.count)
      constants[index] =
          reference::step_constants<float>(afresh(steps).optimizer, steps.rates[index], before + index + 1);
    const bool open = update(step, constants[step], [&] {
      __syncwarp();
      grid.barrier_wait(std::move(arrival));  // NOLINT(performance-move-const-arg): it takes no lvalue
      // Only the first phase can stop a step, so every block reads the same here.
      return __ldcg(&steps.state->open) != 0;
    });
    if (!open || ++step == steps.count) break;
    grid.sync();
  }
  if (grid.thread_rank() == 0 && step > 0) {
    steps.state->steps = before + step;
    steps.state->latest_steps = 0;
  }
  return step;
}

template <typename T, int Width, bool Wgmma>
__global__ void __launch_bounds__(training_threads(Width), 1)
    train_kernel(const __grid_constant__ Steps<T> steps, const __grid_constant__ Source<T> x) {
  if constexpr (has_path<Wgmma>) {
    __shared__ reference::StepConstants<float> constants[max_steps];
    require_shared_from(first_tile);
    const Plan& plan = steps.stack.plan;
    const auto block = static_cast<int>(blockIdx.x);
    if (block >= plan.blocks) {
      Head<T, Width, Wgmma> head(steps, x);
      take_steps(
          steps, constants, [&](int step) { head.run(step); },
          [&](int step, const auto& these, auto await_rows) {
            const bool open = await_rows();
            head.update(step, these, open);
            return open;
          });
      head.store();
      return;
    }
    Rows<T, Width, Wgmma>(steps).fill_ones();
    elementwise::TallyShare tally;
    const int taken = take_steps(
        steps, constants,
        [&](int step) {
          if (block < plan.row_blocks) Rows<T, Width, Wgmma>(afresh(steps)).run(afresh(x), step, tally);
        },
        [&](int /*step*/, const auto& these, auto await_rows) {
          return update<training_threads(Width)>(afresh(steps), these, await_rows);
        });
    if (block < plan.row_blocks)
      tally.commit(steps.tally[block], block == 0 ? std::int64_t{taken} * steps.rows : 0);
  }
}

template <typename T>
void train(const gemm::Card& card, const Steps<T>& steps, cudaStream_t stream) {
  const Plan& plan = steps.stack.plan;
  const auto kernel = with_kernel_for(card, plan, [](auto width, auto wgmma) {
    return &train_kernel<T, decltype(width)::value, decltype(wgmma)::value>;
  });
  const tile::Grid grid{.blocks = dim3(plan.blocks + plan.head.blocks),
                        .threads = training_threads(plan.width),
                        .shared_bytes = static_cast<std::size_t>(plan.shared_bytes)};
  check(tile::launch_cooperative(kernel, grid, stream, steps, Source<T>(steps.x)), "start the fused engine");
}

}  // namespace perceptile::fused
