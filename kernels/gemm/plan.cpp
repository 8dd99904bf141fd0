#include "gemm/plan.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace perceptile::gemm {
namespace {

constexpr int row_bytes = 128;

// In microseconds, fitted on an H200 to `perceptile-bench gemm --plans`.
constexpr double launch = 1.05;
constexpr double shortest_step = 0.177;
constexpr double step_per_sum = 1.61e-5;  ///< the tensor cores
constexpr double step_per_row = 1.08e-3;  ///< what one multiprocessor can take in
constexpr double drain_per_chunk = 0.589;
constexpr double drain_per_byte = 1.92e-5;
constexpr double sink_per_byte = 3.05e-5;
constexpr double exchange = 0.289;
constexpr double exchange_per_sum = 1.58e-4;
constexpr double exchange_per_block = 0.0319;
constexpr double late_start = 0.534;  ///< of a block that has to wait for the last launch's to leave
constexpr double late_cluster_start = 0.173;
/// A launch this long is bound by power, so what it reads from L2 for each sum slows the clock.
constexpr double long_launch = 100;
constexpr double slowdown_per_read = 40;

/// One block's work on one tile.
double tile_time(const Work& work, const Plan& plan, tile::Shape shape) {
  const int rows = std::min(plan.rows, shape.rows);
  const int cols = std::min(plan.cols, shape.cols);
  const int chunks = ceil_div(cols, 64);
  const double step =
      std::max({shortest_step, step_per_sum * plan.rows * plan.cols, step_per_row * (rows + cols)});
  const double bytes = static_cast<double>(plan.rows) * cols * work.bytes_per_sum / plan.split;
  const bool sinks = work.only_stores && plan.can_sink();
  double time = ceil_div(ceil_div(shape.depth, 64), plan.split) * step +
                (sinks ? sink_per_byte * bytes : drain_per_chunk * chunks + drain_per_byte * bytes);
  if (plan.split > 1)
    time += exchange + exchange_per_sum * plan.rows * 64 * chunks + exchange_per_block * plan.split;
  return time;
}

/// The same for a fragment epilogue, while `blocks` are at work, and with up to `correction` steps of a
/// lower-triangular term. It is fitted to the launches of whole sweeps.
double fragment_tile_time(const Plan& plan, tile::Shape shape, int correction, double blocks) {
  constexpr double fastest_step = 0.135;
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
  double tiles = 0;
  for (const tile::Shape& shape : work.shapes) tiles += plan.tiling().count(shape);
  const double blocks = std::min<double>(tiles * plan.cluster(), card.multiprocessors);
  double total = 0;
  double longest = 0;
  for (const tile::Shape& shape : work.shapes) {
    const int correction = work.corrected && &shape == work.shapes.data() ? ceil_div(shape.rows, 64) : 0;
    const double time = work.exit == Exit::fragments ? fragment_tile_time(plan, shape, correction, blocks)
                                                     : tile_time(work, plan, shape);
    total += plan.tiling().count(shape) * time;
    longest = std::max(longest, time);
  }
  const double waves =
      std::ceil(tiles / card.clusters[std::countr_zero(static_cast<unsigned>(plan.cluster()))]);
  double time = launch + std::max(waves * total / tiles, longest);
  if (2 * tiles * plan.cluster() > card.multiprocessors) {
    time += (late_start + (plan.cluster() > 1 ? late_cluster_start : 0)) * (plan.split > 1 ? waves : 1);
  }
  const double reads_per_sum = 1.0 / plan.cols + 1.0 / (plan.rows * plan.pair);
  return time + std::max(time - long_launch, 0.0) * slowdown_per_read * reads_per_sum;
}

/// With an overlapped epilogue, a tile takes the longer of its two parts, and only the shorter part of one
/// tile is not hidden. It is fitted on an H100.
double estimate_overlapped(const Card& card, const Work& work, const Plan& plan) {
  constexpr double per_launch = 1.7;
  constexpr double per_step = 0.35;
  constexpr double per_chunk = 0.9;
  constexpr double per_byte = 1.0e-5;
  double tiles = 0;
  double longer = 0;
  double shorter = 0;
  for (const tile::Shape& shape : work.shapes) {
    const double product = per_step * ceil_div(shape.depth, 64);
    const int chunks = ceil_div(std::min(plan.cols, shape.cols), 64);
    const double epilogue = chunks * (per_chunk + per_byte * plan.rows * 64 * work.bytes_per_sum);
    tiles += plan.tiling().count(shape);
    longer += plan.tiling().count(shape) * std::max(product, epilogue);
    shorter = std::max(shorter, std::min(product, epilogue));
  }
  return per_launch + (plan.pair > 1 ? late_cluster_start : 0) +
         std::ceil(tiles / card.clusters[plan.pair - 1]) * longer / tiles + shorter;
}

/// Shared memory bounds mma.sync, so a tile costs what its warps load from there.
double estimate_mma(const Card& card, const Work& work, const Plan& plan) {
  double tiles = 0;
  for (const tile::Shape& shape : work.shapes) tiles += plan.tiling().count(shape);
  const int warps = plan.cols > 128 ? 8 : 4;
  const int warp_rows = plan.rows * plan.cols / 64 / warps;
  const double step = warps * (warp_rows + 64) + plan.rows + plan.cols;
  constexpr double rows_per_microsecond = 1100;
  return launch + std::ceil(tiles / card.multiprocessors) * ceil_div(work.shapes[0].depth, 64) * step /
                      rows_per_microsecond;
}

}  // namespace

SharedPlan SharedPlan::of(const Card& card, const Work& work, const Plan& plan) {
  constexpr int max_stages = 12;
  constexpr int alignment_and_barriers = 1024 + 3 * 8 * max_stages;
  const int warps = plan.rows / 16;
  const int chunks = ceil_div(plan.cols, 64);
  constexpr int chunk = 16 * 64;
  const bool overlapped = work.overlaps && plan.can_overlap();
  const int staged_chunks = overlapped ? chunks : plan.split > 1 ? 2 * chunks : 1;
  const int staging =
      work.exit == Exit::fragments ? 2 * chunk + chunks * work.fetched_bytes : 4 * chunk * staged_chunks;
  const int stage_bytes = (plan.rows + round_up(plan.cols, 64)) * row_bytes;
  const int fixed = warps * staging + alignment_and_barriers;

  // What shared memory leaves of L1 holds an overlapped epilogue's loads, which gain more than a fifth stage.
  const int stages = std::min((card.shared_bytes - fixed) / stage_bytes, overlapped ? 4 : max_stages);
  return {staging, stage_bytes, stages, fixed + stages * stage_bytes};
}

std::vector<Plan> candidates(const Card& card, const Work& work) {
  if (card.path != Path::wgmma) {
    std::vector<Plan> plans{{64, 64}, {128, work.widest / 128 * 64}};
    if (work.widest == 256 && card.shared_bytes > 3 * (128 + 256) * row_bytes + 1024)
      plans.push_back({128, 256});
    return plans;
  }
  std::vector<Plan> plans;
  const int granule = granule_of(work.layout);
  for (const int rows : {128, 64}) {
    for (int cols = granule; cols <= std::min(work.widest, 2 * rows); cols += granule) {
      plans.push_back({rows, cols});
      if (card.clusters[1] > 0) plans.push_back({.rows = rows, .cols = cols, .pair = 2});
      for (int power = 1; power < 4 && work.exit == Exit::quads && rows * cols <= 128 * 64; ++power) {
        if (card.clusters[power] > 0) plans.push_back({.rows = rows, .cols = cols, .split = 1 << power});
      }
    }
  }
  return plans;
}

double estimate(const Card& card, const Work& work, const Plan& plan) {
  if (card.path == Path::wgmma && work.overlaps && plan.can_overlap())
    return estimate_overlapped(card, work, plan);
  return card.path == Path::wgmma ? estimate_wgmma(card, work, plan) : estimate_mma(card, work, plan);
}

Plan choose(const Card& card, const Work& work) {
  return std::ranges::min(candidates(card, work), {},
                          [&](const Plan& plan) { return estimate(card, work, plan); });
}

}  // namespace perceptile::gemm
