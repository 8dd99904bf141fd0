// The GEMM for Hopper. A persistent block owns tiles of 64 or 128 rows: two warps feed the pipeline by TMA,
// and each warpgroup sums 64 rows in registers and then runs the epilogue, while the next tile's operands
// arrive.
//
// Large products are bound by the tensor cores and the power that they draw; a pair of blocks halves the
// reads of b. Small ones are bound by latency and by the 64 bytes a cycle that a multiprocessor can take in;
// small tiles, and clusters that split K, spread those bytes over all of them.
//
// An epilogue that memory bounds can be overlapped: two more warpgroups run it beside the next tile's
// product.
//
// examples/plain_gemm.cu is the same pipeline without plans, clusters, gates or `sweep`'s correction. Read
// that first.
#pragma once

#include "gemm/hopper_arguments.cuh"
#include "gemm/sweep_epilogues.cuh"
#include "tile/handover.cuh"
#include "tile/launch.cuh"
#include "tile/pipeline.cuh"
#include "tile/wgmma.cuh"

namespace perceptile::gemm::hopper {

/// One block's share of one output tile: where it lies, and its steps along K.
struct Job {
  tile::Place at;
  tile::Shape shape;
  Steps steps;
  Steps correction_steps;
};

template <typename Reader>
__device__ void load_stages(tile::Pipeline& pipeline, Reader reader, int offset, Steps steps) {
  const auto load = [&](tile::Sharers sharers) {
    reader.sharers = sharers;
#pragma unroll 1
    for (int step = steps.first; step < steps.end; ++step) {
      pipeline.fill(reader.bytes(), [&](tile::Stage stage) {
        reader.copy({stage.address + offset}, stage.full.address, step * tile::step_depth);
      });
    }
  };
  // This loop bounds the steps of a small tile, so the choice of multicast is made outside it.
  reader.sharers.count == 1 ? load({}) : load({2, reader.sharers.rank});
}

/// The instruction's width is a constant, so there is one loop for each. Everything else exists once.
template <int Granule, int Width = Granule, int Cols, typename T, Major OrderA, Major OrderB>
__device__ void mainloop(tile::Pipeline& pipeline, const Term<T, OrderA, OrderB>& term, Steps steps,
                         const Plan& plan, int warp, tile::Strip<Cols>& sums) {
  if constexpr (Width < Cols) {
    if (plan.cols > Width) return mainloop<Granule, Width + Granule>(pipeline, term, steps, plan, warp, sums);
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

/// What the three roles of a block share. Each walks the same tiles, and does all it can before it waits for
/// the kernel before.
template <typename Epilogue>
struct Block {
  const Arguments<Epilogue>& args;
  int correction_flag;
  int early_gate_flag;  ///< read before the wait, where the launch before cannot change it
  tile::Sharers pair;   ///< the blocks that multicast b to each other
  int split;            ///< the blocks that share a tile's K, of which this is number `part`
  int part;
  int first_tile;
  int clusters;

  /// Lane i gets the gate of product i.
  __device__ static int gate_flag(const Arguments<Epilogue>& args) {
    return tile::lane() < args.schedule.products ? args.gates[tile::lane()].value() : 0;
  }

  __device__ void await_inputs() const {
    if (!args.beside) tile::await_earlier_kernels();
  }

  /// Walks this block's tiles of the products whose gates are open. Every other round goes backwards, which
  /// evens out tiles that are sorted by their K.
  class Walk {
   public:
    __device__ explicit Walk(const Block& block) : block_(block), place_(block.first_tile) {
      const Arguments<Epilogue>& args = block.args;
      if (!args.gated) return;
      block.await_inputs();
      open_ = __ballot_sync(tile::whole_warp, (Epilogue::group > 1 && args.beside ? block.early_gate_flag
                                                                                  : gate_flag(args)) != 0);
    }

    /// Moves on to a tile whose gate is open, unless it is at one. False if none is left.
    __device__ bool find() {
      const auto& schedule = block_.args.schedule;
      for (; open_ != 0 && index() < schedule.tiles; step()) {
        if (!block_.args.gated || (open_ >> schedule.product_of(index()) & 1U) != 0) return true;
      }
      return false;
    }
    [[nodiscard]] __device__ int index() const { return round_ + place_; }
    __device__ void step() {
      round_ += block_.clusters;
      place_ = block_.clusters - 1 - place_;
    }

    /// The next tile's number, or -1.
    __device__ int next() {
      if (!find()) return -1;
      const int found = index();
      step();
      return found;
    }

   private:
    const Block& block_;
    unsigned open_ = ~0U;
    int round_ = 0;
    int place_;
  };

  [[nodiscard]] __device__ Job job(int index) const {
    tile::Place at = args.schedule[index];
    at = {at.product, tile::uniform(at.row), tile::uniform(at.col)};
    const tile::Shape shape = args.schedule.entries[at.product].shape;
    // The correction's left operand is lower triangular, so its K ends with the tile's rows.
    const int correction_depth =
        at.product == 0 ? min(correction_flag, 1) * min(at.row + args.schedule.tiling.rows, shape.rows) : 0;
    at.row += pair.rank * args.plan.rows;
    return {at, shape, Steps(shape.depth, split, part), Steps(correction_depth, split, part)};
  }

  /// The persistent loop.
  template <typename Work>
  __device__ void for_each_job(Work work) const {
    for (Walk walk(*this); walk.find(); walk.step()) work(job(walk.index()));
  }

  /// One warp: TMA loads of a.
  __device__ void producer_of_a(tile::Pipeline& pipeline) const {
    for_each_job([&](const Job& job) {
      const auto reader = [&](const auto& term) {
        return term.a.reader(job.shape.rows, job.at.row, args.plan.rows);
      };
      if (Epilogue::can_correct) load_stages(pipeline, reader(args.correction), 0, job.correction_steps);
      const auto inputs = reader(args.terms[job.at.product]);
      await_inputs();
      load_stages(pipeline, inputs, 0, job.steps);
    });
  }

  /// One warp: TMA loads of b, which follows a in each stage. Weights need not wait for the kernel before.
  __device__ void producer_of_b(tile::Pipeline& pipeline) const {
    for_each_job([&](const Job& job) {
      const auto reader = [&](const auto& term) {
        return term.b.reader(job.shape.cols, job.at.col, args.plan.cols, pair);
      };
      const int offset = args.plan.rows * tile::row_bytes;
      if (Epilogue::can_correct) load_stages(pipeline, reader(args.correction), offset, job.correction_steps);
      const auto inputs = reader(args.terms[job.at.product]);
      if (!args.b_is_settled) await_inputs();
      load_stages(pipeline, inputs, offset, job.steps);
    });
  }

  [[nodiscard]] __device__ tile::Destination destination(const Job& job, int warp) const {
    const int cols = min(args.plan.cols, job.shape.cols - job.at.col);
    return {.row = job.at.row + warp * 16,
            .col = job.at.col,
            .row_end = job.shape.rows,
            .col_end = job.at.col + cols,
            .row_step = 0,
            .col_step = 64,
            .chunks = ceil_div(cols, 64)};
  }

  /// One or two warpgroups: wgmma into the accumulators, and then the epilogue, which goes through the warp's
  /// `staging`.
  __device__ void consumer(tile::Pipeline& pipeline, int warp, std::uint32_t staging) const {
    const Plan& plan = args.plan;
    for_each_job([&](const Job& job) {
      constexpr int granule = granule_of(Epilogue::layout, Epilogue::exit);
      const Epilogue& epilogue = args.epilogues[job.at.product];
      const tile::Destination to = destination(job, warp);

      // Phase 1: clear the accumulators, and add `sweep`'s correction, whose operands are older than the last
      // launch.
      tile::Strip<Epilogue::widest> accumulators;
      tile::await_products(
          accumulators);  // pins the zeros here; set later, they would stall the tensor cores
      if (Epilogue::can_correct && job.correction_steps.any())
        mainloop<granule>(pipeline, args.correction, job.correction_steps, plan, warp, accumulators);
      await_inputs();

      // Phase 2: start the epilogue's own loads. Phase 3: the mainloop, which hides them. Phase 4: the
      // epilogue.
      const auto multiply = [&] {
        if (job.steps.any())
          mainloop<granule>(pipeline, args.terms[job.at.product], job.steps, plan, warp, accumulators);
      };
      if constexpr (Epilogue::exit == Exit::fragments) {
        const tile::FragmentDrain drain(epilogue, to, staging);
        multiply();
        drain.run(accumulators);
      } else {
        tile::Drain<Epilogue, true> drain(epilogue, to, staging, {split, part, pipeline.spare(warp)});
        multiply();
        if constexpr (OnlyStores<Epilogue>) {
          if (args.sinks) {
            before_sink(epilogue, to, accumulators);
            return args.sink.store(accumulators, to.row, to.col, to.chunks, staging);  // a TMA store
          }
        }
        drain.run(accumulators);
      }
    });
    if constexpr (OnlyStores<Epilogue>) args.sink.finish();
    // The next kernel waits for this one alone.
    if (args.beside && blockIdx.x == 0) tile::await_earlier_kernels();
  }

  /// Two warpgroups, in place of the consumers: wgmma alone. Each warp hands its sums to a finisher.
  __device__ void multiplier(tile::Pipeline& pipeline, int warp, const tile::Handover& handover) const {
    Walk walk(*this);
    for (int index = 0; (index = walk.next()) >= 0;) {
      const int product = args.schedule.product_of(index);
      tile::Strip<tile::Handover::cols> accumulators;
      tile::await_products(accumulators);
      mainloop<tile::Handover::cols>(pipeline, args.terms[product],
                                     Steps(args.schedule.entries[product].shape.depth, 1, 0), args.plan, warp,
                                     accumulators);
      handover.give(accumulators);
    }
  }

  /// Two more: the epilogue of one tile, while the multipliers are at the next.
  __device__ void finisher(int warp, const tile::Handover& handover) const {
    Walk walk(*this);
    handover.drain(args.epilogues, [&]() -> tile::Handover::Tile {
      const int index = walk.next();
      if (index < 0) return {};
      const Job next = job(index);
      return {next.at.product, destination(next, warp)};
    });
  }
};

/// It prefetches the tensor maps, being the first of a warp that initialises no barriers.
[[maybe_unused]] constexpr unsigned prefetching_thread = 3 * 32;

template <typename Epilogue, bool Overlapped = false>
__global__ void __launch_bounds__(Overlapped ? tile::Pipeline::threads_with_finishers
                                             : tile::Pipeline::max_threads,
                                  1) kernel(const __grid_constant__ Arguments<Epilogue> args) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  // Flags are asked for first and looked at last, since a load takes as long as the rest of the set-up.
  const int correction_flag = Epilogue::can_correct && args.corrected ? args.correction_gate.value() : 0;
  const int early_gate_flag = Epilogue::group > 1 && args.beside ? Block<Epilogue>::gate_flag(args) : 0;

  const Plan& plan = args.plan;
  const int cluster_shift = tile::log2_of(plan.cluster());
  const int rank = static_cast<int>(blockIdx.x) & (plan.cluster() - 1);
  const tile::Sharers pair{plan.pair, plan.pair > 1 ? rank : 0};
  const int split = Epilogue::exit == Exit::quads && !Overlapped ? plan.split : 1;
  const int part = split > 1 ? rank : 0;
  // Shared memory holds each consumer warp's staging, then the stages, then their barriers.
  const std::uint32_t staging = tile::aligned_shared_memory();
  tile::Pipeline pipeline(staging + plan.rows / 16 * args.shared.staging_per_warp, args.shared.stages,
                          args.shared.stage_bytes, plan.pair);
  const Block<Epilogue> block{.args = args,
                              .correction_flag = correction_flag,
                              .early_gate_flag = early_gate_flag,
                              .pair = pair,
                              .split = split,
                              .part = part,
                              .first_tile = static_cast<int>(blockIdx.x) >> cluster_shift,
                              .clusters = static_cast<int>(gridDim.x) >> cluster_shift};

  if (threadIdx.x == prefetching_thread) args.terms[args.schedule.product_of(block.first_tile)].prefetch();
  if (threadIdx.x == prefetching_thread && Epilogue::can_correct && args.corrected)
    args.correction.prefetch();
  if (threadIdx.x == prefetching_thread && OnlyStores<Epilogue> && args.sinks) args.sink.prefetch();
  if (args.beside) tile::admit_next_kernel();

  const auto produce_a = [&] { block.producer_of_a(pipeline); };
  const auto produce_b = [&] { block.producer_of_b(pipeline); };
  const auto staging_of = [&](int warp) { return staging + warp * args.shared.staging_per_warp; };
  if constexpr (Overlapped) {
    pipeline.run(
        plan.cluster() > 1, produce_a, produce_b,
        [&](int warp) { block.multiplier(pipeline, warp, {warp, staging_of(warp)}); },
        [&](int warp) { block.finisher(warp, {warp, staging_of(warp)}); });
  } else {
    pipeline.run(plan.cluster() > 1, produce_a, produce_b,
                 [&](int warp) { block.consumer(pipeline, warp, staging_of(warp)); });
  }
#endif
}

}  // namespace perceptile::gemm::hopper
