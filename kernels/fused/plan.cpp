#include "fused/plan.hpp"

#include <algorithm>
#include <bit>

namespace perceptile::fused {
namespace {

/// The system may keep this much of a block's shared memory, before the kernel's own.
constexpr int reserved_bytes = 1024;
/// Training's array of constants.
constexpr int static_bytes = 2560;
/// wgmma takes 64 rows or columns of its left operand, even where the matrix ends after 16.
constexpr int overhang = 48;
constexpr int max_row_blocks = 128;  ///< each has one part of the tally
constexpr int max_head_rows = 512;

bool fits(const gemm::Card& card, int end) { return end + reserved_bytes <= card.shared_bytes; }

std::optional<Plan> shape_of(const gemm::Card& card, std::span<const int> widths) {
  constexpr int widest = 1 << 14;  // nothing wider fits, and the offsets stay within an int
  if (card.path == gemm::Path::none || widths.size() < 3 || widths.size() > max_layers + 1)
    return std::nullopt;
  const std::span<const int> hidden = widths.subspan(1, widths.size() - 2);
  if (std::ranges::max(hidden) > max_width || std::ranges::max(widths) > widest) return std::nullopt;
  return Plan{.width = std::max(static_cast<int>(std::bit_ceil<unsigned>(std::ranges::max(hidden))), 32),
              .hidden = static_cast<int>(hidden.size()),
              .inputs = round_up(widths.front(), slab_depth),
              .outputs = round_up(widths.back(), 16)};
}

int weight_count(const Plan& plan) {
  return plan.width * (plan.inputs + (plan.hidden - 1) * plan.width + plan.outputs);
}

void place_weights(Plan& plan, int offset) {
  plan.weights = offset;
  plan.biases = offset + 2 * (plan.width + spare_rows) * (plan.inputs + (plan.hidden - 1) * plan.width) +
                2 * plan.width * (16 + spare_rows) * plan.outputs / 16;
  plan.shared_bytes = plan.biases + 4 * (plan.hidden * plan.width + plan.outputs);
}

/// A tile has the inputs and each hidden layer's outputs. A delta replaces its slope, or with none the
/// outputs of the layer above, which nothing needs any more.
void place_tiles(Plan& plan, const Network& network, int rows) {
  const int outputs = (plan.inputs + columns_of_ones) * column_bytes;
  const int output_stride = (plan.width + columns_of_ones) * column_bytes;
  const bool slopes = keeps_slopes(network.activation);
  plan.rows = rows;
  plan.groups = ceil_div(rows, tile_rows);
  plan.deltas = outputs + (slopes ? plan.hidden : 1) * output_stride;
  plan.delta_stride = slopes ? plan.width * column_bytes : output_stride;
  plan.last_deltas = plan.deltas + plan.hidden * plan.delta_stride;
  plan.tile_bytes = plan.last_deltas + plan.outputs * column_bytes;
  plan.head_sums = first_tile + plan.groups * plan.tile_bytes;
  place_weights(plan, plan.head_sums + (plan.head.parts > 0 ? 4 * rows * plan.width : 0));
  plan.shared_bytes = std::max({plan.shared_bytes, plan.head_sums + overhang * column_bytes,
                                plan.head.buffer(plan.width, plan.head.buffers) + overhang * 16});
}

void count_pieces(Plan& plan, const Network& network) {
  for (int index = 0; index < network.layers(); ++index) {
    const Pieces& layer = plan.layers[index] = {.first = plan.pieces,
                                                .units = round_up(network.outputs(index), 16),
                                                .across = (index == 0 ? plan.inputs : plan.width) / 8 + 1};
    plan.pieces += layer.units / 16 * layer.across;
  }
}

Plan with_head(const gemm::Card& card, Plan plan, const Network& network, int rows) {
  HeadPlan& head = plan.head;
  head.parts = ceil_div(network.inputs(), HeadPlan::inputs(plan.width));
  head.blocks = head.parts * plan.width / 16;
  head.rows = round_up(rows, 16);
  head.buffers = fits(card, head.buffer(plan.width, 2) + overhang * 16) ? 2 : 1;
  plan.inputs = slab_depth;
  return plan;
}

}  // namespace

std::optional<Plan> plan_inference(const gemm::Card& card, std::span<const int> widths, int rows) {
  std::optional<Plan> plan = shape_of(card, widths);
  if (!plan) return plan;
  place_weights(*plan, reserved_bytes);
  if (!fits(card, plan->shared_bytes)) return std::nullopt;
  // A second block on a multiprocessor must copy the weights again, so it comes only when the first is full.
  const int tiles = ceil_div(rows, tile_rows);
  const bool doubles = inference_blocks(plan->width) > 1 && fits(card, 2 * plan->shared_bytes) &&
                       tiles > inference_groups(plan->width) * card.multiprocessors;
  plan->blocks = std::min(tiles, (doubles ? 2 : 1) * card.multiprocessors);
  return plan;
}

std::vector<Plan> training_candidates(const gemm::Card& card, const Network& network, int rows) {
  std::vector<Plan> plans;
  const auto add = [&](Plan plan, int taken) {
    count_pieces(plan, network);
    place_tiles(plan, network, taken);
    const int free_blocks = card.multiprocessors - plan.head.blocks;
    const int rounds =
        free_blocks < 1 ? 0 : ceil_div(ceil_div(rows, taken), std::min(free_blocks, max_row_blocks));
    if (!fits(card, plan.shared_bytes) || (plan.head.parts > 0 && rounds != 1)) return;
    plan.row_blocks = ceil_div(ceil_div(rows, taken), rounds);
    // The update has a thread for each sum. It is spread thinly, since latency and L2's ports bound it.
    const int updaters = ceil_div(plan.pieces, plan.row_blocks > 16 ? 1 : 4);
    // Blocks with nothing else to do get ready for it during the first phase.
    plan.first_updater = plan.row_blocks + updaters <= free_blocks ? plan.row_blocks : 0;
    plan.blocks = std::clamp(plan.first_updater + updaters, plan.row_blocks, free_blocks);
    plan.shared_bytes -= static_bytes;
    plans.push_back(plan);
  };
  const std::optional<Plan> shape = shape_of(card, network.widths);
  if (!shape || rows > max_rows) return plans;
  for (int groups = 1; groups <= std::min(row_groups(shape->width), ceil_div(rows, tile_rows)); ++groups)
    add(*shape, groups * tile_rows);
  for (int taken = 16; rows <= max_head_rows && taken <= tile_rows; taken *= 2)
    add(with_head(card, *shape, network, rows), taken);
  return plans;
}

double estimate(const gemm::Card& card, const Plan& plan, int rows) {
  // In microseconds, fitted on an H100 to every plan of 18 nets and batches. It is within 20% of each.
  constexpr double barriers = 3.57;
  constexpr double per_stage = 0.5;
  constexpr double per_stage_and_group = 0.134;
  constexpr double per_product = 5.4e-5;
  constexpr double per_piece = 0.016;
  constexpr double per_added_piece = 0.0276;
  constexpr double per_row_block = 0.0038;
  constexpr double head = 0.25;
  constexpr double head_per_row = 0.0256;
  constexpr double head_per_sum = 1.2e-4;

  const int stages = plan.hidden + plan.inputs / slab_depth + plan.outputs / 16;
  const double products = 1.0 * weight_count(plan) * plan.groups * (card.path == gemm::Path::wgmma ? 1 : 2);
  const double round = stages * (per_stage + per_stage_and_group * plan.groups) + per_product * products +
                       per_piece * plan.pieces;
  const double update =
      plan.row_blocks * (per_row_block + per_added_piece * plan.pieces / (plan.blocks - plan.first_updater));
  const double step = barriers + ceil_div(ceil_div(rows, plan.rows), plan.row_blocks) * round + update;
  if (plan.head.parts == 0) return step;
  return step + head + head_per_row * plan.head.rows +
         head_per_sum * plan.head.parts * plan.rows * plan.width;
}

int steps_in_launch(const gemm::Card& card, const Plan& plan, int rows) {
  return std::clamp(static_cast<int>(longest_launch / estimate(card, plan, rows)), 1,
                    std::min(max_steps, max_rows / rows));
}

std::optional<Plan> plan_training(const gemm::Card& card, const Network& network, int rows) {
  const std::vector<Plan> plans = training_candidates(card, network, rows);
  if (plans.empty()) return std::nullopt;
  return std::ranges::min(plans, {}, [&](const Plan& plan) { return estimate(card, plan, rows); });
}

}  // namespace perceptile::fused
