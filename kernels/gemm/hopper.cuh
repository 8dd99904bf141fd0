// The GEMM for Hopper. A persistent block owns tiles of 64 or 128 rows: two warps feed the pipeline by TMA,
// and each warpgroup sums 64 rows in registers and then runs the epilogue, while the next tile's operands
// arrive.
//
// Large products are bound by the tensor cores and the power that they draw; a pair of blocks halves the
// reads of b. Small ones are bound by latency and by the 64 bytes a cycle that a multiprocessor can take in;
// small tiles, and clusters that split the depth, spread those bytes over all of them.
#pragma once

#include "gemm/hopper_arguments.cuh"
#include "gemm/sweep_epilogues.cuh"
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

template <typename Reader>
__device__ void feed(tile::Pipeline& pipeline, const Reader reader, int offset, Steps steps) {
#pragma unroll 1
  for (int step = steps.first; step < steps.end; ++step) {
    pipeline.fill(reader.bytes(), [&](tile::Stage stage) {
      reader.copy({stage.address + offset}, stage.full.address, step * tile::step_depth);
    });
  }
}

/// The instruction's width is a constant, so there is one loop for each. Everything else exists once.
template <int Granule, int Width = Granule, int Cols, typename T, Major OrderA, Major OrderB>
__device__ void sum(tile::Pipeline& pipeline, const Term<T, OrderA, OrderB>& term, Steps steps,
                    const Plan& plan, int warp, tile::Strip<Cols>& sums) {
  if constexpr (Width < Cols) {
    if (plan.cols > Width) return sum<Granule, Width + Granule>(pipeline, term, steps, plan, warp, sums);
  }
  tile::Stage stage{};
  int done = 0;
#pragma unroll 1
  do {
    const tile::Stage previous = stage;
    stage = pipeline.take();
    const tile::Shared<T, OrderA> a{stage.address};
    tile::start_product<Width>(sums, a.from(warp / 4 * 64),
                               tile::Shared<T, OrderB>{a.from(plan.rows).address});
    tile::await_earlier_products();
    pipeline.release(previous, done > 0);
  } while (++done < steps.end - steps.first);
  tile::await_products(sums);
  pipeline.release(stage);
}

template <typename Epilogue>
__global__ void __launch_bounds__(tile::Pipeline::max_threads, 1)
    kernel(const __grid_constant__ Arguments<Epilogue> args) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  // Flags are asked for first and looked at last, since a load takes as long as the rest of the set-up.
  const int correction_flag = Epilogue::can_correct && args.corrected ? args.correction_gate.value() : 0;
  const auto gate_flag = [&] {
    return tile::lane() < args.schedule.products ? args.gates[tile::lane()].value() : 0;
  };
  const int early_flag = Epilogue::group > 1 && args.beside ? gate_flag() : 0;
  const Plan& plan = args.plan;
  const int shift = tile::log2_of(plan.cluster());
  const int rank = static_cast<int>(blockIdx.x) & (plan.cluster() - 1);
  const tile::Sharers pair{plan.pair, plan.pair > 1 ? rank : 0};
  const int split = Epilogue::exit == Exit::quads ? plan.split : 1;
  const int part = split > 1 ? rank : 0;
  const std::uint32_t staging = tile::aligned_shared_memory();
  tile::Pipeline pipeline(staging + plan.rows / 16 * args.shared.staging_per_warp, args.shared.stages,
                          args.shared.stage_bytes, plan.pair);

  const int first_tile = static_cast<int>(blockIdx.x) >> shift;
  const int clusters = static_cast<int>(gridDim.x) >> shift;
  if (threadIdx.x == 96) args.terms[args.schedule.product_of(first_tile)].prefetch();
  if (threadIdx.x == 96 && Epilogue::can_correct && args.corrected) args.correction.prefetch();
  if (args.beside) tile::admit_next_kernel();

  // Each role does all it can before it waits for the kernel before this one.
  const auto await_inputs = [&] {
    if (!args.beside) tile::await_earlier_kernels();
  };
  const auto for_each_job = [&](auto work) {
    unsigned open = ~0U;
    if (args.gated) {
      await_inputs();
      open = __ballot_sync(tile::whole_warp,
                           (Epilogue::group > 1 && args.beside ? early_flag : gate_flag()) != 0);
    }
    // Every other round goes backwards, which evens out tiles that are sorted by their depth.
    for (int round = 0, place = first_tile; open != 0 && round + place < args.schedule.tiles;
         round += clusters, place = clusters - 1 - place) {
      if ((open >> args.schedule.product_of(round + place) & 1U) == 0) continue;
      tile::Place at = args.schedule[round + place];
      at = {at.product, tile::uniform(at.row), tile::uniform(at.col)};
      const tile::Shape shape = args.schedule.entries[at.product].shape;
      const int reach =
          at.product == 0 ? min(correction_flag, 1) * min(at.row + args.schedule.tiling.rows, shape.rows) : 0;
      at.row += pair.rank * plan.rows;
      work(Job{at, shape, Steps(shape.depth, split, part), Steps(reach, split, part)});
    }
  };

  const auto produce_a = [&] {
    for_each_job([&](const Job& job) {
      const auto reader = [&](const auto& term) {
        return term.a.reader(job.shape.rows, job.at.row, plan.rows);
      };
      if (Epilogue::can_correct) feed(pipeline, reader(args.correction), 0, job.correction_steps);
      const auto inputs = reader(args.terms[job.at.product]);
      await_inputs();
      feed(pipeline, inputs, 0, job.steps);
    });
  };
  const auto produce_b = [&] {
    for_each_job([&](const Job& job) {
      const auto reader = [&](const auto& term) {
        return term.b.reader(job.shape.cols, job.at.col, plan.cols, pair);
      };
      const int offset = plan.rows * tile::row_bytes;
      if (Epilogue::can_correct) feed(pipeline, reader(args.correction), offset, job.correction_steps);
      const auto inputs = reader(args.terms[job.at.product]);
      if (!args.b_is_settled) await_inputs();
      feed(pipeline, inputs, offset, job.steps);
    });
  };
  const auto consume = [&](int warp) {
    const std::uint32_t own_staging = staging + warp * args.shared.staging_per_warp;
    for_each_job([&](const Job& job) {
      constexpr int granule = granule_of(Epilogue::layout);
      const Epilogue& epilogue = args.epilogues[job.at.product];
      const int cols = min(plan.cols, job.shape.cols - job.at.col);
      const tile::Destination to{.row = job.at.row + warp * 16,
                                 .col = job.at.col,
                                 .row_end = job.shape.rows,
                                 .col_end = job.at.col + cols,
                                 .row_step = 0,
                                 .col_step = 64,
                                 .chunks = ceil_div(cols, 64)};
      tile::Strip<Epilogue::widest> sums;
      tile::await_products(sums);  // pins the zeros here; set later, they would stall the tensor cores
      if (Epilogue::can_correct && job.correction_steps.any())
        sum<granule>(pipeline, args.correction, job.correction_steps, plan, warp, sums);
      await_inputs();
      const auto multiply = [&] {
        if (job.steps.any()) sum<granule>(pipeline, args.terms[job.at.product], job.steps, plan, warp, sums);
      };
      if constexpr (Epilogue::exit == Exit::fragments) {
        const tile::FragmentDrain drain(epilogue, to, own_staging);
        multiply();
        drain.run(sums);
      } else {
        tile::Drain<Epilogue, true> drain(epilogue, to, own_staging, {split, part, pipeline.spare(warp)});
        multiply();
        if (OnlyStores<Epilogue> && args.sinks)
          return args.sink.store(sums, to.row, to.col, to.chunks, own_staging);
        drain.run(sums);
      }
    });
    if constexpr (OnlyStores<Epilogue>) args.sink.finish();
    // The next kernel waits for this one alone.
    if (args.beside && blockIdx.x == 0) tile::await_earlier_kernels();
  };
  pipeline.run(plan.cluster() > 1, produce_a, produce_b, consume);
#endif
}

}  // namespace perceptile::gemm::hopper
