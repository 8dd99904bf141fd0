#include <algorithm>
#include <climits>
#include <span>

#include "online/resident_plan.hpp"
#include "reference/portable.hpp"

namespace perceptile::online {
namespace {

/// Hands out offsets that keep quads aligned.
struct Arena {
  std::int64_t used = 0;

  int take(std::int64_t floats, std::int64_t alignment = 4) {
    const std::int64_t start = used;
    used += round_up(floats, alignment);
    return static_cast<int>(std::min<std::int64_t>(start, INT_MAX));
  }
};

/// Gives the tile to the largest layer that fits in it and has no other.
void assign(std::span<ResidentLayer> layers, RegisterShape shape, Home home) {
  ResidentLayer* best = nullptr;
  for (ResidentLayer& layer : layers) {
    const bool fits = layer.groups <= shape.groups && layer.pairs <= shape.spans * resident_threads;
    if (!fits || layer.home != Home::shared) continue;
    if (best == nullptr || layer.groups * layer.pairs > best->groups * best->pairs) best = &layer;
  }
  if (best != nullptr) best->home = home;
}

}  // namespace

std::optional<ResidentPlan> ResidentPlan::of(const Network& network, const gemm::Card& card) {
  ResidentPlan plan{};
  plan.hidden = network.layers() - 1;
  const std::int64_t capacity = card.shared_bytes / 4;
  if (plan.hidden < 1 || plan.hidden > most_hidden_layers) return std::nullopt;
  if (network.inputs() > capacity || network.classes() > capacity) return std::nullopt;
  const std::span layers(plan.layers, plan.hidden);
  plan.classes = network.classes();
  plan.padded_classes = round_up(plan.classes, 4);
  plan.head_parameters = static_cast<std::int64_t>(network.weight_offset(plan.hidden));

  constexpr int line = 32;
  Arena shared;
  Arena mailboxes;
  int columns = round_up(network.inputs(), 4);
  int most_rows = plan.padded_classes;
  for (int index = 0; ResidentLayer& layer : layers) {
    layer.inputs = network.inputs(index);
    layer.outputs = network.outputs(index);
    layer.groups = ceil_div(layer.outputs, 4 * card.multiprocessors);
    const std::int64_t rows = std::int64_t{4} * layer.groups;
    layer.owners = ceil_div(layer.outputs, 4 * layer.groups);
    layer.pairs = columns / 2;
    layer.reciprocal = static_cast<std::uint32_t>(ceil_div(std::int64_t{1} << 32, rows));
    layer.home = Home::shared;
    layer.shared_input = shared.take(std::int64_t{columns} * (index == 0 ? 2 : 1));  // and the next sample's
    layer.shared_units = shared.take(3 * rows);
    layer.parameters = static_cast<std::int64_t>(network.weight_offset(index));
    if (index > 0) {
      layers[index - 1].outputs_mailbox = mailboxes.take(columns, line);
      layers[index - 1].gradient_mailbox = mailboxes.take(std::int64_t{columns} * layer.owners, line);
    }
    columns = 4 * layer.groups * layer.owners;
    most_rows = std::max(most_rows, 4 * layer.groups);
    plan.blocks = std::max(plan.blocks, layer.owners);
    ++index;
  }
  const std::int64_t head_rows = std::int64_t{4} * layers.back().groups;
  plan.shared_head = shared.take((head_rows + 3) * plan.padded_classes + head_rows);
  plan.scores_mailbox = mailboxes.take(std::int64_t{plan.padded_classes} * layers.back().owners, line);
  plan.shared_scratch = shared.take(std::int64_t{most_rows} * scratch_pitch);
  if (shared.used > capacity) return std::nullopt;

  assign(layers, large_shape, Home::large_tile);
  assign(layers, small_shape, Home::small_tile);
  Arena overflow;
  for (ResidentLayer& layer : layers) {
    if (layer.home != Home::shared) continue;
    const std::int64_t group = std::int64_t{8} * layer.pairs;
    layer.shared_groups =
        static_cast<int>(std::min<std::int64_t>(layer.groups, (capacity - shared.used) / group));
    layer.shared_weights = shared.take(layer.shared_groups * group);
    layer.overflow = overflow.take((layer.groups - layer.shared_groups) * group, line);
    if (layer.shared_groups < layer.groups) layer.home = Home::partly_global;
  }
  if (overflow.used > INT_MAX) return std::nullopt;
  plan.shared_floats = static_cast<int>(shared.used);
  plan.mailbox_words = static_cast<int>(mailboxes.used);
  plan.overflow_floats = static_cast<int>(overflow.used);
  return plan;
}

}  // namespace perceptile::online
