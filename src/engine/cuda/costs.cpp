#include "engine/cuda/costs.hpp"

#include <algorithm>
#include <numeric>

#include "fused/plan.hpp"

namespace perceptile::cuda {
namespace {

// Measured on Hopper. The rates are for one multiprocessor, so that they scale to other cards.
constexpr double product_launch = 4.35;
constexpr double short_product = 2.3;  ///< in a graph
constexpr double small_launch = 1.2;
constexpr double exchange = 1.5;
constexpr double wgmma_flops = 6.2e6;
constexpr double mma_flops = 2.1e6;
constexpr double triangle_slowdown = 2.25;  ///< triangles fill tiles and waves badly
constexpr double memory_bytes = 2e4;

double moving(double bytes, const gemm::Card& card) { return bytes / (memory_bytes * card.multiprocessors); }

double flops_of(const gemm::Card& card) {
  return (card.path == gemm::Path::wgmma ? wgmma_flops : mma_flops) * card.multiprocessors;
}

}  // namespace

online::BlockCosts sweep_costs(const Network& network, const gemm::Card& card) {
  const double flops = flops_of(card);
  double weights = 0;  // each counted once for every product of a sweep that reads it
  double widths = 0;
  for (int layer = 0; layer < network.layers(); ++layer) {
    const double passes = layer == 0 ? 1 : 2;
    weights += passes * network.inputs(layer) * network.outputs(layer);
    widths += passes * (network.inputs(layer) + network.outputs(layer));
  }
  const auto parameters = static_cast<double>(network.parameter_count());
  return {.sweep = product_launch * (2 * network.layers() + 2),
          .sweep_per_row = 2 * weights / flops,
          .sweep_per_pair = triangle_slowdown * widths / flops,
          .commit = moving(10 * parameters, card),
          .commit_per_row = 2 * parameters / flops};
}

double resident_cost(const online::ResidentPlan& plan, const gemm::Card& card) {
  // Past L2 it has too few loads in flight to keep up with `step`.
  const double slowdown = plan.overflow_bytes() > card.l2_bytes ? 3 : 1;
  return exchange * 2 * plan.hidden + slowdown * moving(4 * static_cast<double>(plan.overflow_bytes()), card);
}

double step_cost(const Network& network, const gemm::Card& card) {
  return small_launch * 4 * network.layers() +
         moving(16 * static_cast<double>(network.parameter_count()), card);
}

double batch_cost(const Network& network, int rows, const gemm::Card& card) {
  constexpr double bytes_per_value = 16;  // its output, slope and delta, each written and read again
  constexpr double bytes_per_parameter = 16;
  const auto parameters = static_cast<double>(network.parameter_count());
  const double values = std::accumulate(network.widths.begin(), network.widths.end(), 0.0);
  return short_product * (2 * network.layers() + 1) + 6 * parameters * rows / flops_of(card) +
         moving(bytes_per_value * values * rows + bytes_per_parameter * parameters, card);
}

int resident_launch_rows(const online::ResidentPlan& plan, const gemm::Card& card) {
  return std::max(static_cast<int>(fused::longest_launch / resident_cost(plan, card)), 1);
}

}  // namespace perceptile::cuda
