// Whole steps of a narrow net in one launch. A step has two phases, each of which ends at a barrier of the
// grid: blocks take rows through the net (rows.cuh), and then all of them share the update (update.cuh).
#pragma once

#include <cooperative_groups.h>

#include "fused/head.cuh"
#include "fused/launch.cuh"
#include "tile/check.hpp"

namespace perceptile::fused {

/// Calls `run(step)` and `update(step, constants, open)` until the steps end or one is stopped.
template <typename T, typename Run, typename Update>
__device__ void take_steps(const Steps<T>& steps, reference::StepConstants<float>* constants, Run run,
                           Update update) {
  const cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  const std::int64_t before = steps.state->steps;
  if (steps.stack.plan.head.parts > 0) grid.sync();
  int step = 0;
#pragma unroll 1
  while (true) {
    run(step);
    auto arrival = grid.barrier_arrive();
    // AdamW's powers take as long as the barrier, which the first thread attends to.
    if (const int index = threads - 1 - thread(); step == 0 && index < steps.count)
      constants[index] = reference::step_constants<float>(steps.optimizer, steps.rates[index], before + index + 1);
    grid.barrier_wait(std::move(arrival));
    // Only the first phase can stop a step, so every block reads the same here.
    const bool open = __ldcg(&steps.state->open) != 0;
    update(step, constants[step], open);
    if (!open || ++step == steps.count) break;
    grid.sync();
  }
  if (grid.thread_rank() == 0 && step > 0) {
    steps.state->steps = before + step;
    steps.state->latest_steps = 0;
  }
}

template <typename T, bool Wgmma>
__global__ void __launch_bounds__(threads, 1) train_kernel(const __grid_constant__ Steps<T> steps) {
  if constexpr (has_path<Wgmma>) {
    __shared__ reference::StepConstants<float> constants[max_steps];
    const Plan& plan = steps.stack.plan;
    const auto block = static_cast<int>(blockIdx.x);
    if (block >= plan.blocks) {
      Head<T, Wgmma> head(steps);
      take_steps(
          steps, constants, [&](int step) { head.run(step); },
          [&](int step, const auto& these, bool open) { head.update(step, these, open); });
      head.store();
      return;
    }
    Rows<T, Wgmma> rows(steps);
    take_steps(
        steps, constants,
        [&](int step) {
          if (block < plan.row_blocks) rows.run(step);
        },
        [&](int /*step*/, const auto& these, bool open) { update(steps, these, open); });
    if (block < plan.row_blocks) rows.commit_tally();
  }
}

template <typename T>
void train(const gemm::Card& card, const Steps<T>& steps, cudaStream_t stream) {
  const Plan& plan = steps.stack.plan;
  const tile::Grid grid{.blocks = dim3(plan.blocks + plan.head.blocks),
                        .threads = threads,
                        .shared_bytes = launch_bytes(plan),
                        .cooperative = true};
  check(tile::launch(card.path == gemm::Path::wgmma ? train_kernel<T, true> : train_kernel<T, false>, grid, stream, steps),
        "start the fused engine");
}

}  // namespace perceptile::fused
