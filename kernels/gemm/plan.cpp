#include "gemm/plan.hpp"

#include <algorithm>

namespace perceptile::gemm {
namespace {

constexpr int row_bytes = 128;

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
  std::vector<Plan> plans;
  if (card.path != Path::wgmma) {
    for (const tile::BlockShape& block : mma_tiles) {
      if (leaves_registers(block, work.widest)) plans.push_back(Plan::of(block));
    }
    return plans;
  }
  const auto offer = [&](const Plan& plan) {
    const bool fits_box = work.layout != Layout::nt || plan.cols / plan.pair <= 256;  // TMA's limit
    if (fits_box && card.clusters_of(plan.cluster()) > 0 && SharedPlan::of(card, work, plan).stages >= 3)
      plans.push_back(plan);
  };
  const int granule = granule_of(work.layout, work.exit);
  for (const int rows : {128, 64}) {
    const int widest = work.exit == Exit::quads ? work.widest : std::min(work.widest, 2 * rows);
    for (int cols = granule; cols <= widest; cols += granule) {
      offer({rows, cols});
      offer({.rows = rows, .cols = cols, .pair = 2});
      for (int split = 2; split <= 8 && work.exit == Exit::quads && cols <= 128; split *= 2)
        offer({.rows = rows, .cols = cols, .split = split});
    }
  }
  return plans;
}

Plan choose(const Card& card, const Work& work) {
  return std::ranges::min(candidates(card, work), {},
                          [&](const Plan& plan) { return estimate(card, work, plan); });
}

}  // namespace perceptile::gemm
