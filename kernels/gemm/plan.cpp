#include "gemm/plan.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace perceptile::gemm {
namespace {

constexpr int row_bytes = 128;

// Fitted on an H100 to `perceptile-bench gemm --plans`, in cycles and bytes per cycle.
constexpr double into_one_block = 64;

constexpr double epilogue_per_block = 40;
constexpr double per_tile = 600;
constexpr double cluster_start = 500;
constexpr double exchange_per_col = 14;

double estimate_wgmma(const Card& card, const Work& work, const Plan& plan) {
  double tiles = 0;
  double steps = 0;
  double deepest = 0;
  for (const tile::Shape& shape : work.shapes) {
    const int count = plan.tiling(work.lower).count(shape);
    const int depth = shape.depth + (work.corrected ? shape.rows : 0);
    const double own_steps = ceil_div(ceil_div(depth, 64), plan.split);
    tiles += count;
    steps += count * own_steps;
    deepest = std::max(deepest, own_steps);
  }
  const double at_once = card.clusters[std::countr_zero(static_cast<unsigned>(plan.cluster()))];
  const double waves = std::ceil(tiles / at_once);
  const double busy_share = tiles / waves * plan.cluster() / card.multiprocessors;

  const double a_bytes = plan.rows * row_bytes;
  const double b_bytes = plan.cols * row_bytes;
  const double step = std::max({plan.rows * plan.cols / 32.0, (a_bytes + b_bytes) / into_one_block}) +
                      0.001 * (a_bytes + b_bytes / plan.pair) * busy_share;
  const double epilogue = plan.rows * plan.cols * work.bytes_per_sum / epilogue_per_block / plan.split +
                          (plan.split > 1 ? exchange_per_col * plan.cols : 0);
  const double starts = plan.cluster() > 1 ? cluster_start * (plan.split > 1 ? waves : 1) : 0;
  return std::max(waves * steps / tiles, deepest) * step + waves * (per_tile + epilogue) + starts;
}

/// Shared memory bounds mma.sync, so a tile costs what its four warps load from there.
double estimate_mma(const Card& card, const Work& work, const Plan& plan) {
  double tiles = 0;
  for (const tile::Shape& shape : work.shapes) tiles += plan.tiling(work.lower).count(shape);
  const int warp_rows = plan.rows * plan.cols / 64 / 4;
  const double step = 4 * (warp_rows + 64) + plan.rows + plan.cols;
  return std::ceil(tiles / card.multiprocessors) * ceil_div(work.shapes[0].depth, 64) * step;
}

}  // namespace

SharedPlan SharedPlan::of(const Card& card, const Plan& plan) {
  constexpr int most_stages = 12;
  constexpr int alignment_and_barriers = 1024 + 8 * (2 * most_stages + 8);
  const int warps = plan.rows / 16;
  const int staging = 16 * 64 * 4 * (plan.split > 1 ? ceil_div(plan.cols, 64) : 1);
  const int stage_bytes = (plan.rows + round_up(plan.cols, 64)) * row_bytes;
  const int fixed = warps * staging + alignment_and_barriers;
  const char* x = std::getenv("XSTAGES");
  const int stages = std::min((card.shared_bytes - fixed) / stage_bytes, x ? std::atoi(x) : most_stages);
  return {staging, stage_bytes, stages, fixed + stages * stage_bytes};
}

std::vector<Plan> candidates(const Card& card, const Work& work) {
  if (card.path != Path::wgmma) return {{64, 64}, {128, work.widest / 2}};
  std::vector<Plan> plans;
  const int granule = granule_of(work.layout);
  for (const int rows : {64, 128}) {
    for (int cols = granule; cols <= std::min(work.widest, 2 * rows); cols += granule) {
      plans.push_back({rows, cols});
      if (card.clusters[1] > 0) plans.push_back({.rows = rows, .cols = cols, .pair = 2});
      for (int power = 1; power < 4 && 2 * cols <= work.widest; ++power) {
        if (card.clusters[power] > 0) plans.push_back({.rows = rows, .cols = cols, .split = 1 << power});
      }
    }
  }
  return plans;
}

double estimate(const Card& card, const Work& work, const Plan& plan) {
  return card.path == Path::wgmma ? estimate_wgmma(card, work, plan) : estimate_mma(card, work, plan);
}

Plan choose(const Card& card, const Work& work) {
  return std::ranges::min(candidates(card, work), {},
                          [&](const Plan& plan) { return estimate(card, work, plan); });
}

}  // namespace perceptile::gemm
