#include "fused/plan.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>

namespace perceptile::fused {
namespace {

/// For the kernels' static arrays, and to align the rest.
constexpr int reserved_bytes = 4096;
/// wgmma takes 64 rows or columns of its left operand, even where the matrix ends after 16.
constexpr int overhang = 48;
constexpr int widest = 4096;  ///< nothing wider fits, and the offsets stay within an int
constexpr int max_row_blocks = 128;  ///< each has one part of the tally

bool fits(const gemm::Card& card, const Plan& plan) {
  return plan.shared_bytes + reserved_bytes <= card.shared_bytes;
}

bool is_plannable(const gemm::Card& card, std::span<const int> widths) {
  return card.path != gemm::Path::none && widths.size() <= max_layers + 1 && std::ranges::max(widths) <= widest;
}

Plan with_layers(std::span<const int> widths, int rows) {
  Plan plan{.count = static_cast<int>(widths.size()) - 1, .rows = rows};
  for (int index = 0; index < plan.count; ++index) {
    LayerPlan& layer = plan.layers[index];
    layer.inputs = round_up(widths[index], 16);
    layer.units = round_up(widths[index + 1], 16);
    layer.span = 64;
    while (layer.span > 16 && ceil_div(rows, 64) * ceil_div(layer.units, layer.span / 2) <= warpgroups)
      layer.span /= 2;
  }
  return plan;
}

void place_weights(Plan& plan, int offset) {
  for (LayerPlan& layer : std::span(plan.layers).first(plan.count)) {
    layer.weights = offset;
    layer.bias = layer.weights + 2 * layer.units * layer.inputs;
    offset = layer.bias + round_up(4 * layer.units, 128);
  }
  plan.shared_bytes = std::max(plan.shared_bytes, offset + overhang * 16);
}

/// The layers read and write two matrices in turn.
Plan inference_layout(std::span<const int> widths, int rows) {
  Plan plan = with_layers(widths, rows);
  std::array<int, 2> bytes{};
  for (int index = 0; index < plan.count; ++index)
    bytes[index % 2] = std::max(bytes[index % 2], 2 * rows * plan.layers[index].inputs);
  for (int index = 0; index < plan.count; ++index) {
    plan.layers[index].input = index % 2 * bytes[0];
    plan.layers[index].output = bytes[0] - plan.layers[index].input;
  }
  place_weights(plan, bytes[0] + bytes[1]);
  return plan;
}

/// The activations form a stack, and the backward pass puts its deltas where it has been.
Plan training_layout(const Network& network, int rows, bool has_head) {
  Plan plan = with_layers(network.widths, rows);
  if (has_head) plan.layers[0].inputs = 0;
  const auto bytes = [&](int columns) { return 2 * rows * columns; };
  const bool slopes = keeps_slopes(network.activation);
  int top = bytes(plan.layers[0].inputs);
  for (int index = 0; index < plan.count; ++index) {
    LayerPlan& layer = plan.layers[index];
    layer.input = index == 0 ? 0 : plan.layers[index - 1].output;
    layer.output = layer.slope = layer.delta = top;
    if (slopes && index + 1 < plan.count) layer.slope = layer.delta = top + bytes(layer.units);
    top = layer.slope + bytes(layer.units);
    layer.first_piece = plan.pieces;
    plan.pieces += layer.units / 16 * layer.pieces_across();
  }
  plan.score_pitch = plan.layers[plan.count - 1].units + 2;  // which spreads the rows over the banks
  plan.scores = top;
  plan.targets = plan.scores + bytes(2 * plan.score_pitch);
  top = plan.targets + bytes(2 * plan.score_pitch);
  for (int index = plan.count - 1; index >= 0; --index) {
    LayerPlan& layer = plan.layers[index];
    if (!slopes && index + 1 < plan.count) {
      const LayerPlan& above = plan.layers[index + 1];
      const bool fits_below = above.output + bytes(layer.units) <= above.delta;
      layer.delta = fits_below ? above.output : above.delta + bytes(above.units);
    }
    top = std::max(top, layer.delta + bytes(layer.units));
    plan.shared_bytes = std::max(plan.shared_bytes, layer.delta + bytes(round_up(layer.units, 64)));
  }
  plan.ones = top;
  place_weights(plan, top + bytes(8));
  plan.lanes = static_cast<int>(std::min({std::bit_floor<unsigned>(threads / rows),
                                          std::bit_ceil<unsigned>(network.classes()), 32U}));
  return plan;
}

HeadPlan head_for(const gemm::Card& card, const Network& network, int rows) {
  HeadPlan head{.parts = ceil_div(network.inputs(), head_inputs), .rows = round_up(rows, 16), .buffers = 2};
  head.blocks = head.parts * ceil_div(network.outputs(0), 16);
  if (head.input_offset(2) + overhang * 16 + reserved_bytes > card.shared_bytes) head.buffers = 1;
  return head;
}

}  // namespace

std::optional<Plan> plan_inference(const gemm::Card& card, std::span<const int> widths, int rows) {
  if (!is_plannable(card, widths)) return std::nullopt;
  constexpr int most_rows = 256;
  const int share = ceil_div(rows, card.multiprocessors);
  const int wanted = rows < 64 ? round_up(rows, 16) : std::min(round_up(share, 64), most_rows);
  for (int taken = wanted; taken > 0; taken -= taken > 64 ? 64 : 16) {
    Plan plan = inference_layout(widths, taken);
    if (!fits(card, plan)) continue;
    // Where two blocks fit, one's products overlap the other's loads and activations.
    const int resident = 2 * (plan.shared_bytes + 2048) <= card.shared_bytes ? 2 : 1;
    plan.blocks = plan.row_blocks = std::min(ceil_div(rows, taken), resident * card.multiprocessors);
    return plan;
  }
  return std::nullopt;
}

std::vector<Plan> training_candidates(const gemm::Card& card, const Network& network, int rows) {
  std::vector<Plan> plans;
  if (!is_plannable(card, network.widths)) return plans;
  std::vector<HeadPlan> heads(1);
  if (network.layers() > 1 && rows <= threads) heads.push_back(head_for(card, network, rows));
  for (const HeadPlan& head : heads) {
    const int free_blocks = card.multiprocessors - head.blocks;
    for (int taken = 16; free_blocks > 0 && taken <= threads && taken - 16 < rows; taken += 16) {
      Plan plan = training_layout(network, taken, head.parts > 0);
      plan.head = head;
      plan.shared_bytes = std::max(plan.shared_bytes, head.input_offset(head.buffers) + overhang * 16);
      if (!fits(card, plan)) break;
      const int tiles = ceil_div(rows, taken);
      plan.row_blocks = ceil_div(tiles, ceil_div(tiles, std::min(free_blocks, max_row_blocks)));
      // The update has a thread for each sum. With many to add up, it is better spread over all of L2's ports.
      const int updaters = plan.row_blocks > 8 ? plan.pieces : ceil_div(plan.pieces * piece_floats, threads);
      plan.blocks = std::clamp(updaters, plan.row_blocks, free_blocks);
      plans.push_back(plan);
    }
  }
  return plans;
}

double estimate(const gemm::Card& card, const Plan& plan, int rows) {
  // In microseconds, fitted on an H100.
  constexpr double barriers = 3;
  constexpr double per_weight = 2.5e-5;
  constexpr double per_stage = 0.2;
  constexpr double per_product = 2.5e-6;
  constexpr double per_column = 6e-3;
  constexpr double per_piece = 1.5e-2;
  constexpr double per_added_piece = 2e-2;
  constexpr double per_update = 0.6;
  constexpr double head = 1.2;
  constexpr double head_per_row = 5e-3;
  constexpr double head_per_part = 0.1;

  double weights = 0;
  double columns = 0;
  for (const LayerPlan& layer : std::span(plan.layers).first(plan.count)) {
    weights += layer.units * layer.inputs;
    columns += layer.span * ceil_div(ceil_div(plan.rows, 64) * ceil_div(layer.units, layer.span), warpgroups);
  }
  const double products = weights * round_up(plan.rows, 64) * (card.path == gemm::Path::wgmma ? 1 : 2);
  const double round = per_stage * (2 * plan.count + 2) + per_product * products + per_column * columns +
                       per_piece * plan.pieces;
  const double update = per_update * ceil_div(plan.pieces * piece_floats, plan.blocks * threads) +
                        per_added_piece * plan.pieces * plan.row_blocks / plan.blocks;
  return barriers + per_weight * weights + ceil_div(ceil_div(rows, plan.rows), plan.row_blocks) * round + update +
         (plan.head.parts > 0 ? head + head_per_row * plan.head.rows + head_per_part * plan.head.parts : 0);
}

std::optional<Plan> plan_training(const gemm::Card& card, const Network& network, int rows) {
  const std::vector<Plan> plans = training_candidates(card, network, rows);
  if (plans.empty()) return std::nullopt;
  return std::ranges::min(plans, {}, [&](const Plan& plan) { return estimate(card, plan, rows); });
}

}  // namespace perceptile::fused
