// The GEMM for Hopper. A persistent block owns tiles of 64 or 128 rows: one thread feeds the pipeline by TMA,
// and each warpgroup sums 64 rows in registers and then runs the epilogue, while the next tile's operands
// arrive.
//
// Large products are bound by the tensor cores and the power that they draw; a pair of blocks halves the
// reads of b. Small ones are bound by latency and by the 64 bytes a cycle that a multiprocessor can take in;
// small tiles, and clusters that split the depth, spread those bytes over all of them.
#pragma once

#include "gemm/epilogues.cuh"
#include "gemm/hopper_arguments.cuh"
#include "tile/launch.cuh"
#include "tile/pipeline.cuh"
#include "tile/wgmma.cuh"

namespace perceptile::gemm::hopper {

/// One block's share of one tile.
struct Job {
  tile::Place at;
  tile::Shape shape;
  Steps steps;
  Steps correction_steps;
};

/// Before the first `a` is read, `await` is called, and up to `early` steps of b are under way by then.
template <typename T, Major OrderA, Major OrderB, typename Await>
__device__ bool feed(tile::Pipeline& pipeline, const Term<T, OrderA, OrderB>& term, const Job& job,
                     Steps steps, const Plan& plan, tile::Sharers pair, int early, Await await) {
  const auto a = term.a.reader(job.shape.rows, job.at.row, plan.rows);
  const auto b = term.b.reader(job.shape.cols, job.at.col, plan.cols, pair);
  const auto start_b = [&](int step) {
    const tile::Stage stage = pipeline.acquire(a.bytes() + b.bytes());
    b.copy({stage.address + plan.rows * tile::row_bytes}, stage.full.address, step * tile::step_depth);
    return stage;
  };
  const auto start_a = [&](int step, tile::Stage stage) {
    a.copy({stage.address}, stage.full.address, step * tile::step_depth);
  };
  const int ahead = min(steps.first + early, steps.end);
  for (int step = steps.first; step < ahead; ++step) start_b(step);
  if (!await()) return false;
  for (int step = steps.first; step < ahead; ++step) start_a(step, pipeline.stage(step - steps.first));
  for (int step = ahead; step < steps.end; ++step) start_a(step, start_b(step));
  return true;
}

/// The instruction's width is a constant, so there is one loop for each. Everything else exists once.
template <int Granule, int Width = Granule, int Cols, typename T, Major OrderA, Major OrderB>
__device__ void sum(tile::Pipeline& pipeline, const Term<T, OrderA, OrderB>& term, Steps steps,
                    const Plan& plan, int warp, tile::Strip<Cols>& sums) {
  if constexpr (Width < Cols) {
    if (plan.cols > Width) return sum<Granule, Width + Granule>(pipeline, term, steps, plan, warp, sums);
  }
  int step = steps.first;
#pragma unroll 1
  do {
    const tile::Shared<T, OrderA> a{pipeline.take().address};
    tile::start_product<Width>(sums, a.from(warp / 4 * 64),
                               tile::Shared<T, OrderB>{a.from(plan.rows).address});
    tile::await_earlier_products();
    if (step > steps.first) pipeline.release();
  } while (++step < steps.end);
  tile::await_products(sums);
  pipeline.release();
}

template <typename Epilogue>
__global__ void __launch_bounds__(tile::Pipeline::most_threads, 1)
    kernel(const __grid_constant__ Arguments<Epilogue> args) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  const Plan& plan = args.plan;
  const int shift = tile::log2_of(plan.cluster());
  const int rank = static_cast<int>(blockIdx.x) & (plan.cluster() - 1);
  const tile::Sharers pair{plan.pair, plan.pair > 1 ? rank : 0};
  const int part = plan.split > 1 ? rank : 0;
  const std::uint32_t staging = tile::aligned_shared_memory();
  tile::Pipeline pipeline(staging + plan.rows / 16 * args.shared.staging_per_warp, args.shared.stages,
                          args.shared.stage_bytes, plan.pair);

  // `work` is told whether this is the block's first job, and says whether to go on. All that can be done
  // without the kernel before, including this, is done before waiting for it.
  const auto for_each_job = [&](auto work) {
    const int first = static_cast<int>(blockIdx.x) >> shift;
    for (int index = first; index < args.schedule.tiles; index += static_cast<int>(gridDim.x) >> shift) {
      tile::Place at = args.schedule[index];
      const tile::Shape shape = args.schedule.shapes[at.product];
      const int reach = args.corrected ? min(at.row + args.schedule.tiling.rows, shape.rows) : 0;
      at.row += pair.rank * plan.rows;
      if (!work(Job{at, shape, Steps(shape.depth, plan.split, part), Steps(reach, plan.split, part)},
                index == first))
        break;
    }
  };
  const auto may_start = [&](bool first) {
    if (first) tile::await_earlier_kernels();
    return !first || args.gate.open();
  };
  const auto corrects = [&](const Job& job) {
    return Epilogue::can_correct && job.correction_steps.any() && args.correction_gate.open();
  };

  const auto produce = [&](const Job& job, bool first) {
    const auto& term = args.terms[job.at.product];
    if (first) term.prefetch(job.at, job.shape, plan);
    if (first && args.corrected) args.correction.prefetch(job.at, job.shape, plan);
    const int early = first && args.b_is_settled ? pipeline.stages() : 0;
    if (!feed(pipeline, term, job, job.steps, plan, pair, early, [&] { return may_start(first); }))
      return false;
    return !corrects(job) ||
           feed(pipeline, args.correction, job, job.correction_steps, plan, pair, 0, [] { return true; });
  };
  const auto consume = [&](const Job& job, bool first, int warp) {
    const tile::Destination to{.row = job.at.row + warp * 16,
                               .col = job.at.col,
                               .row_end = job.shape.rows,
                               .col_end = min(job.at.col + plan.cols, job.shape.cols),
                               .row_step = 0,
                               .col_step = 64,
                               .chunks = ceil_div(min(plan.cols, job.shape.cols - job.at.col), 64)};
    if (!may_start(first)) return false;
    const bool corrected = corrects(job);
    tile::Drain<Epilogue, true> drain(args.epilogues[job.at.product], to,
                                      staging + warp * args.shared.staging_per_warp,
                                      {plan.split, part, pipeline.spare(warp)});
    tile::Strip<Epilogue::widest> sums;
    tile::await_products(sums);  // pins the zeros here; set later, they would stall the tensor cores
    if (job.steps.any())
      sum<granule_of(Epilogue::layout)>(pipeline, args.terms[job.at.product], job.steps, plan, warp, sums);
    if (corrected)
      sum<granule_of(Epilogue::layout)>(pipeline, args.correction, job.correction_steps, plan, warp, sums);
    drain.run(sums);
    return true;
  };
  pipeline.run(
      plan.cluster() > 1, [&] { for_each_job(produce); },
      [&](int warp) { for_each_job([&](const Job& job, bool first) { return consume(job, first, warp); }); });
#endif
}

}  // namespace perceptile::gemm::hopper
