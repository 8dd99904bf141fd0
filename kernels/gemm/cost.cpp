// The cost model of the 16-bit kernels, in microseconds. Unless a comment says otherwise, its constants are
// fitted on an H100 to the plans' times for the layers of two nets and for random layers.
// `perceptile-bench gemm --plans` prints such times beside the estimates.
#include <algorithm>
#include <cmath>
#include <initializer_list>

#include "gemm/plan.hpp"

namespace perceptile::gemm {
namespace {

/// The largest of several bounds, and a little more where others come close: their 8-norm.
double slowest(std::initializer_list<double> bounds) {
  double sum = 0;
  for (const double bound : bounds) {
    const double fourth = bound * bound * bound * bound;
    sum += fourth * fourth;
  }
  return std::sqrt(std::sqrt(std::sqrt(sum)));
}

/// One step of the wgmma pipeline, while `blocks` are at work. A row is 128 bytes of an operand.
double step_time(const Card& card, const Work& work, const Plan& plan, tile::Shape shape, double blocks) {
  constexpr double fastest_step = 0.0949;
  constexpr double panel_loop = 6.88e-3;
  constexpr double per_sum = 1.71e-5;  // the tensor cores
  constexpr double per_tma_row = 3.58e-4;
  constexpr double straddling = 1.59;  // more, for rows that start in the middle of a line
  // From L2, when the card is full. Consecutive blocks share b, which measures cheaper.
  constexpr double per_row_of_a = 1.55e-3;
  constexpr double per_row_of_b = 7.28e-4;
  constexpr double per_paired_row_of_b = 1.14e-3;
  constexpr double when_split = 1.35;
  constexpr double latency = 0.527;  // of a copy, which the other stages hide
  constexpr double per_missed_row = 5.05e-4;

  const int rows = std::min(plan.rows, shape.rows);
  const int cols = std::min(plan.cols, shape.cols);
  const bool in_panels = work.layout != Layout::nt;
  const double straddled = in_panels && plan.cols % 64 != 0 && shape.cols > plan.cols ? straddling : 0;
  const double load = blocks / card.multiprocessors;
  const double tma_rows = (work.layout == Layout::tn ? round_up(rows, 64) : rows) +
                          (in_panels ? round_up(cols, 64) : cols) * (1 + straddled) / plan.pair;
  const double from_l2 =
      rows * per_row_of_a + cols * (plan.pair > 1 ? per_paired_row_of_b : per_row_of_b * (1 + straddled / 2));
  // Steps slow down well before the operands fill L2.
  const double operand_bytes = 2.0 * (shape.rows + shape.cols) * shape.depth;
  const double missed = std::clamp(operand_bytes / static_cast<double>(card.l2_bytes) - 0.4, 0.0, 0.6);
  return slowest({fastest_step + (in_panels ? panel_loop : 0), per_sum * plan.rows * plan.cols,
                  per_tma_row * tma_rows, std::sqrt(load) * from_l2 * (plan.split > 1 ? when_split : 1),
                  latency / (SharedPlan::of(card, work, plan).stages - 1)}) +
         per_missed_row * missed * load * (rows + static_cast<double>(cols) / plan.pair);
}

/// From a tile's last step to the end of its epilogue, if that works on quads.
double drain_time(const Work& work, const Plan& plan, tile::Shape shape) {
  constexpr double per_tile = 0.328;
  constexpr double per_sunk_byte = 1.40e-5;
  constexpr double per_chunk = 0.27;
  constexpr double per_chunk_and_byte = 0.0553;  // stands for the epilogue's instructions
  constexpr double divergence = 0.329;           // of a chunk that leaves some lanes without work
  constexpr double per_byte = 8.26e-6;
  constexpr double per_exchanged_sum = 8.54e-5;
  constexpr double per_exchanging_block = 0.07;
  const int cols = std::min(plan.cols, shape.cols);
  const int chunks = ceil_div(cols, 64);
  const double bytes = static_cast<double>(plan.rows) * cols * work.bytes_per_sum / plan.split;
  if (work.only_stores && plan.can_sink()) return per_tile + per_sunk_byte * bytes;
  const double exchange =
      plan.split > 1 ? per_exchanged_sum * plan.rows * 64 * chunks + per_exchanging_block * plan.split : 0;
  const double lanes = per_chunk_and_byte * chunks * work.bytes_per_sum + (cols % 64 != 0 ? divergence : 0);
  return per_tile + exchange + per_chunk * chunks + lanes / plan.split + per_byte * bytes;
}

/// An epilogue with warps of its own, on one tile.
double overlapped_drain_time(const Work& work, const Plan& plan, tile::Shape shape) {
  constexpr double per_chunk = 1.11;
  constexpr double per_byte = 3.35e-6;
  const int cols = std::min(plan.cols, shape.cols);
  return per_chunk * ceil_div(cols, 64) + per_byte * plan.rows * cols * work.bytes_per_sum;
}

/// One block's work on one tile for a fragment epilogue, with up to `correction` steps of a lower-triangular
/// term. It is fitted on an H200 to the launches of whole sweeps.
double fragment_tile_time(const Plan& plan, tile::Shape shape, int correction, double blocks) {
  constexpr double fastest_step = 0.135;
  constexpr double step_per_sum = 1.61e-5;    // the tensor cores
  constexpr double per_shared_row = 4.37e-4;  // TMA's writes to shared memory, and each warpgroup's reads
  constexpr double per_l2_row = 8.86e-6;
  constexpr double per_tile = 0.9;
  constexpr double per_chunk = 0.547;
  constexpr double per_sum = 3.38e-5;
  const int cols = std::min(plan.cols, shape.cols);
  const int shared_rows = plan.rows + cols + plan.rows / 64 * (64 + plan.cols);
  const int l2_rows = plan.rows + cols / plan.pair;
  const double step = std::max({fastest_step, step_per_sum * plan.rows * plan.cols,
                                per_shared_row * shared_rows, per_l2_row * blocks * l2_rows});
  // A correction starts early on the multiprocessors that the last launch leaves first.
  return (ceil_div(shape.depth, 64) + correction / 2.0) * step + per_tile + per_chunk * ceil_div(cols, 64) +
         per_sum * plan.rows * cols;
}

double estimate_wgmma(const Card& card, const Work& work, const Plan& plan) {
  constexpr double per_launch = 0.688;
  constexpr double per_block = 1.42e-3;
  constexpr double per_first_row = 1.54e-3;
  constexpr double pairing = 0.0841;
  constexpr double late_start = 0.316;      // of a block that has to wait for the last launch's to leave
  constexpr double per_split_wave = 0.909;  // since such blocks are not persistent
  constexpr double per_epilogue_byte = 1.22e-7;
  const int at_once = card.clusters_of(plan.cluster());
  double tiles = 0;
  for (const tile::Shape& shape : work.shapes) tiles += plan.tiling().count(shape);
  const double waves = std::ceil(tiles / at_once);
  const double blocks = std::min<double>(tiles, at_once) * plan.cluster();
  const bool starts_late = 2 * blocks > card.multiprocessors;

  double total = 0;
  double longest = 0;
  double exposed = 0;
  double sums = 0;
  for (const tile::Shape& shape : work.shapes) {
    const int correction = work.corrected && &shape == work.shapes.data() ? ceil_div(shape.rows, 64) : 0;
    const int steps = ceil_div(ceil_div(shape.depth, 64), plan.split);
    double time = 0;
    if (work.exit == Exit::fragments) {
      time = fragment_tile_time(plan, shape, correction, blocks);
    } else if (work.overlaps && plan.can_overlap()) {
      // A tile takes the longer of its two parts, and only the shorter part of one tile is not hidden.
      const double product = steps * step_time(card, work, plan, shape, blocks);
      const double epilogue = overlapped_drain_time(work, plan, shape);
      time = slowest({product, epilogue});
      exposed = std::max(exposed, std::min(product, epilogue));
    } else {
      time = steps * step_time(card, work, plan, shape, blocks) + drain_time(work, plan, shape);
    }
    total += plan.tiling().count(shape) * time;
    longest = std::max(longest, time);
    sums += static_cast<double>(shape.rows) * shape.cols;
  }
  const double busy = std::max(waves * total / tiles, longest) + exposed;
  if (work.exit == Exit::fragments) {
    constexpr double fixed = 1.05;
    constexpr double late[] = {0.534, 0.707};  // of single blocks, and of pairs
    return fixed + busy + (starts_late ? late[plan.pair - 1] : 0);
  }
  const tile::Shape& first = work.shapes.front();
  return per_launch + per_block * blocks + (plan.pair > 1 ? pairing : 0) + (starts_late ? late_start : 0) +
         per_first_row * (std::min(plan.rows, first.rows) + std::min(plan.cols, first.cols)) + busy +
         (plan.split > 1 ? per_split_wave * (waves - 1) : 0) + per_epilogue_byte * sums * work.bytes_per_sum;
}

/// The blocks on a multiprocessor take turns at its tensor cores and its loads, and hide each other's waits.
/// Other cards differ here only in their multiprocessors and the rate of their tensor cores.
double estimate_mma(const Card& card, const Work& work, const Plan& plan) {
  constexpr double per_launch = 1.47;
  constexpr double per_tensor_cycle = 5.26e-4;
  constexpr double per_element = 1.65e-5;  // of an operand, on its way through shared memory
  constexpr double per_byte = 1.94e-5;     // that the epilogue moves
  constexpr double per_tile = 0.681;
  constexpr double wait_per_step = 0.0441;
  constexpr double wait_per_sum = 6.19e-5;
  const int step_depth = tile::BlockShape{plan.rows, plan.cols, plan.split}.depth();
  const double sums = plan.rows * plan.cols;
  const double step =
      step_depth * (per_tensor_cycle * sums / card.fmas_per_cycle + per_element * (plan.rows + plan.cols));
  double tiles = 0;
  double total = 0;
  double longest = 0;
  double waits = 0;
  for (const tile::Shape& shape : work.shapes) {
    const int correction = work.corrected && &shape == work.shapes.data() ? shape.rows / 2 : 0;
    const int steps = ceil_div(shape.depth + correction, step_depth);
    const double bytes =
        std::min(plan.rows, shape.rows) * std::min(plan.cols, shape.cols) * work.bytes_per_sum;
    const double busy = steps * step + per_byte * bytes + per_tile;
    tiles += plan.tiling().count(shape);
    total += plan.tiling().count(shape) * busy;
    longest = std::max(longest, busy);
    waits = std::max(waits, steps * wait_per_step + wait_per_sum * sums);
  }
  return per_launch + std::max(std::ceil(tiles / card.multiprocessors) * total / tiles, longest) + waits;
}

}  // namespace

double estimate(const Card& card, const Work& work, const Plan& plan) {
  return card.path == Path::wgmma ? estimate_wgmma(card, work, plan) : estimate_mma(card, work, plan);
}

}  // namespace perceptile::gemm
