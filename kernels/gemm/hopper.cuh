// The GEMM for Hopper. A persistent block owns tiles of 128 rows: one thread feeds the pipeline by TMA, and
// two warpgroups each sum 64 rows in registers and then run the epilogue, while the next tile's operands
// arrive.
//
// Large products are bound by the tensor cores, and by the power that they draw; a pair of blocks halves the
// reads of b. Products of few rows are bound by L2 and by latency; a cluster splits their depth, so that
// every multiprocessor works and each weight is still read once.
#pragma once

#include "gemm/epilogues.cuh"
#include "gemm/gemm.hpp"
#include "tile/drain.cuh"
#include "tile/launch.cuh"
#include "tile/pipeline.cuh"
#include "tile/tma.cuh"
#include "tile/wgmma.cuh"

namespace perceptile::gemm::hopper {

using tile::Major;
constexpr int tile_rows = 128;

template <typename T, Major OrderA, Major OrderB>
struct Term {
  tile::Source<T, OrderA> a;
  tile::Source<T, OrderB> b;

  [[nodiscard]] bool describe(const Global<const T>& left, const Global<const T>& right, const Plan& plan) {
    return a.describe(left, tile_rows) && b.describe(right, plan.cols, plan.pair);
  }
};

template <typename Epilogue>
struct Arguments {
  using T = typename Epilogue::Element;

  Term<T, order_of_a(Epilogue::layout), order_of_b(Epilogue::layout)> terms[Epilogue::group];
  Term<T, Major::depth, Major::extent> correction;
  Epilogue epilogues[Epilogue::group];
  tile::Schedule<Epilogue::group> schedule;
  Plan plan;
  SharedPlan shared;
  Gate gate;
  Gate correction_gate;
  bool corrected;
};

struct Steps {
  int first, end;

  /// One block's share of `depth`.
  __device__ Steps(int depth, tile::Split split) {
    const int steps = ceil_div(depth, tile::step_depth);
    const int shift = __ffs(split.count) - 1;
    first = steps * split.rank >> shift;
    end = steps * (split.rank + 1) >> shift;
  }
};

template <typename T, Major OrderA, Major OrderB>
__device__ void feed(tile::Pipeline& pipeline, const Term<T, OrderA, OrderB>& term, Steps steps,
                     tile::Place at, int cols, tile::Sharers pair) {
  for (int step = steps.first; step < steps.end; ++step) {
    const tile::Stage stage = pipeline.acquire(term.a.bytes(tile_rows) + term.b.bytes(cols));
    const int depth = step * tile::step_depth;
    term.a.copy({stage.address}, stage.full, tile_rows, at.row + pair.rank * tile_rows, depth);
    term.b.copy({stage.address + term.a.bytes(tile_rows)}, stage.full, cols, at.col, depth, pair);
  }
}

/// The instruction's width is a constant, so there is one loop for each. Everything else exists once.
template <int Width = 32, int Cols, typename T, Major OrderA, Major OrderB>
__device__ void sum(tile::Pipeline& pipeline, const Term<T, OrderA, OrderB>& term, Steps steps, int cols,
                    int warp, tile::Strip<Cols>& sums) {
  if constexpr (Width < Cols) {
    if (cols > Width) return sum<Width + 32>(pipeline, term, steps, cols, warp, sums);
  }
  int step = steps.first;
#pragma unroll 1
  do {
    const tile::Shared<T, OrderA> a{pipeline.take().address};
    const tile::Shared<T, OrderB> b{a.from(tile_rows).address};
    tile::start_product<Width>(sums, a.from(warp / 4 * 64), b);
    tile::await_earlier_products();
    if (step > steps.first) pipeline.release();
  } while (++step < steps.end);
  tile::await_products(sums);
  pipeline.release();
}

template <typename Epilogue>
__global__ void __launch_bounds__(tile::Pipeline::threads, 1)
    kernel(const __grid_constant__ Arguments<Epilogue> args) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  const Plan& plan = args.plan;
  const int shift = __ffs(plan.cluster()) - 1;
  const int rank = static_cast<int>(blockIdx.x) & (plan.cluster() - 1);
  const tile::Sharers pair{plan.pair, plan.pair > 1 ? rank : 0};
  const tile::Split split{plan.split, plan.split > 1 ? rank : 0};
  const int first_tile = static_cast<int>(blockIdx.x) >> shift;
  const tile::Place first_place = args.schedule[first_tile];

  const std::uint32_t staging = tile::aligned_shared_memory();
  tile::Pipeline pipeline(staging + tile::Pipeline::consumer_warps * args.shared.staging_per_warp,
                          args.shared.stages, args.shared.stage_bytes, plan.pair);
  if (threadIdx.x == 32) {
    args.terms[first_place.product].a.prefetch();
    args.terms[first_place.product].b.prefetch();
  } else if (threadIdx.x == 64 && args.corrected) {
    args.correction.a.prefetch();
    args.correction.b.prefetch();
  }
  pipeline.initialise(plan.cluster() > 1);
  tile::await_earlier_kernels();
  if (!args.gate.open()) return;
  const bool corrected = Epilogue::can_correct && args.corrected && args.correction_gate.open();

  const auto for_each_tile = [&](auto work) {
    tile::Place at = first_place;
    for (int index = first_tile;;) {
      const tile::Shape shape = args.schedule.shapes[at.product];
      work(at, shape, Steps(shape.depth, split),
           Steps(min(at.row + args.schedule.tiling.rows, shape.rows), split));
      index += static_cast<int>(gridDim.x) >> shift;
      if (index >= args.schedule.tiles) break;
      at = args.schedule[index];
    }
  };
  const auto produce = [&] {
    for_each_tile([&](tile::Place at, tile::Shape /*shape*/, Steps steps, Steps correction_steps) {
      feed(pipeline, args.terms[at.product], steps, at, plan.cols, pair);
      if (corrected) feed(pipeline, args.correction, correction_steps, at, plan.cols, pair);
    });
  };
  const auto join_consumers = [&] {
    if (plan.cluster() > 1) tile::meet_cluster();
  };
  const auto consume = [&](int warp) {
    for_each_tile([&](tile::Place at, tile::Shape shape, Steps steps, Steps correction_steps) {
      const tile::Destination to{.row = at.row + pair.rank * tile_rows + warp * 16,
                                 .col = at.col,
                                 .row_end = shape.rows,
                                 .col_end = min(at.col + plan.cols, shape.cols),
                                 .row_step = 0,
                                 .col_step = 64,
                                 .chunks = ceil_div(plan.cols, 64)};
      tile::Drain<Epilogue, true> drain(args.epilogues[at.product], to,
                                        staging + warp * args.shared.staging_per_warp, split);
      tile::Strip<Epilogue::widest> sums;
      tile::await_products(sums);  // pins the zeros here; set later, they would stall the tensor cores
      if (steps.first < steps.end) sum(pipeline, args.terms[at.product], steps, plan.cols, warp, sums);
      if (corrected && correction_steps.first < correction_steps.end)
        sum(pipeline, args.correction, correction_steps, plan.cols, warp, sums);
      drain.run(sums);
    });
    if (plan.pair > 1) tile::meet_cluster();  // the other block may still be releasing this one's stages
  };
  pipeline.run(produce, join_consumers, consume);
#endif
}

}  // namespace perceptile::gemm::hopper
