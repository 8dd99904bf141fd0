// Where the `resident` kernel keeps a net, worked out on the host or by the compiler.
#pragma once

#include <algorithm>
#include <climits>
#include <cstdint>
#include <optional>
#include <span>

#include "gemm/card.hpp"
#include "reference/portable.hpp"

namespace perceptile::online {

constexpr int resident_threads = 256;
constexpr int max_hidden_layers = 32;
constexpr int scratch_pitch =
    80;  ///< a row's 64 partial sums, and padding that keeps rows on different banks

/// A tile of registers: `groups` times 4 rows, by `spans` times two columns for each thread.
struct RegisterShape {
  int groups;
  int spans;
};
/// Together they take 208 of a thread's 255 registers.
constexpr RegisterShape large_shape{4, 5};
constexpr RegisterShape small_shape{2, 3};

enum class Home : std::int32_t { large_tile, small_tile, shared, partly_global };

/// One hidden layer. Block b, if it is one of the `owners`, has the weights into units [rows * b, rows * (b +
/// 1)).
struct ResidentLayer {
  int inputs;
  int outputs;
  int groups;  ///< of four rows
  int owners;
  int pairs;                       ///< of columns, with the padding of the layer below
  int rows_below;                  ///< 0 for the first layer
  std::uint32_t reciprocal_below;  ///< of that, times 2^32
  int owners_above;                ///< 0 for the last hidden layer
  Home home;
  int shared_groups;
  // Offsets, in floats: into shared memory, the mailboxes, a block's overflow in global memory, and the
  // parameters.
  int shared_weights;
  int shared_input;
  int shared_units;  ///< biases, slopes and deltas
  int mail_from_below, mail_to_above, mail_from_above, mail_to_below;
  int overflow;
  std::int64_t parameters;

  [[nodiscard]] constexpr int rows() const { return 4 * groups; }
  [[nodiscard]] constexpr int spans() const { return ceil_div(pairs, resident_threads); }
  bool operator==(const ResidentLayer&) const = default;
};

/// The last layer is cut the other way: a block has the weights out of its own units of the layer below.
struct ResidentHead {
  int inputs;
  int classes;
  int padded_classes;
  int units;  ///< of each of the `owners`
  int owners;
  int shared;  ///< all classes' biases, scores and deltas, then the units' outputs, then their weights
  int mail;
  std::int64_t parameters;

  bool operator==(const ResidentHead&) const = default;
};

struct ResidentPlan {
  int blocks;
  int hidden;
  int shared_floats;    ///< they start with the scratch
  int mailbox_words;    ///< of one step's mailboxes
  int overflow_floats;  ///< of one block
  ResidentHead head;
  ResidentLayer layers[max_hidden_layers];

  /// Nothing, if the net has no hidden layer or too many, or if even its vectors overflow shared memory.
  static constexpr std::optional<ResidentPlan> of(std::span<const int> widths, const gemm::Card& card);

  [[nodiscard]] std::int64_t overflow_bytes() const { return std::int64_t{4} * overflow_floats * blocks; }
  bool operator==(const ResidentPlan&) const = default;

 private:
  /// Hands out offsets that keep quads aligned.
  struct Arena {
    std::int64_t used = 0;

    constexpr int take(std::int64_t floats, std::int64_t alignment = 4) {
      const std::int64_t start = used;
      used += round_up(floats, alignment);
      return static_cast<int>(std::min<std::int64_t>(start, INT_MAX));
    }
  };

  /// Gives the tile to the largest layer that fits in it and has no other.
  constexpr void assign(RegisterShape shape, Home home) {
    ResidentLayer* best = nullptr;
    for (ResidentLayer& layer : std::span(layers, hidden)) {
      if (layer.groups > shape.groups || layer.spans() > shape.spans || layer.home != Home::shared) continue;
      if (best == nullptr || layer.groups * layer.pairs > best->groups * best->pairs) best = &layer;
    }
    if (best != nullptr) best->home = home;
  }
};

constexpr std::optional<ResidentPlan> ResidentPlan::of(std::span<const int> widths, const gemm::Card& card) {
  ResidentPlan plan{};
  plan.hidden = static_cast<int>(widths.size()) - 2;
  const std::int64_t capacity = card.shared_bytes / 4;
  if (plan.hidden < 1 || plan.hidden > max_hidden_layers) return std::nullopt;
  const auto groups_of = [&](int width) { return (width - 1) / (4 * card.multiprocessors) + 1; };
  const int widest = *std::max_element(widths.begin() + 1, widths.end() - 1);
  const std::int64_t max_rows = 4 * std::max<std::int64_t>(groups_of(widest), (widths.back() - 1) / 4 + 1);
  if (widths[0] > capacity || max_rows > capacity) return std::nullopt;

  constexpr int line = 32;
  Arena shared{max_rows * scratch_pitch};
  Arena mail;
  std::int64_t parameters = 0;
  int columns = round_up(widths[0], 4);
  for (int index = 0; index < plan.hidden; ++index) {
    ResidentLayer& layer = plan.layers[index];
    layer.inputs = widths[index];
    layer.outputs = widths[index + 1];
    layer.groups = groups_of(layer.outputs);
    layer.owners = ceil_div(layer.outputs, layer.rows());
    layer.pairs = columns / 2;
    layer.home = Home::shared;
    layer.shared_input = shared.take(std::int64_t{columns} * (index == 0 ? 2 : 1));  // and the next sample's
    layer.shared_units = shared.take(3 * layer.rows());
    layer.parameters = parameters;
    if (index > 0) {
      ResidentLayer& below = plan.layers[index - 1];
      layer.rows_below = below.rows();
      layer.reciprocal_below =
          static_cast<std::uint32_t>(ceil_div<std::int64_t>(std::int64_t{1} << 32, below.rows()));
      below.owners_above = layer.owners;
      below.mail_to_above = layer.mail_from_below = mail.take(columns, line);
      below.mail_from_above = layer.mail_to_below = mail.take(std::int64_t{columns} * layer.owners, line);
    }
    parameters += (std::int64_t{layer.inputs} + 1) * layer.outputs;
    columns = layer.rows() * layer.owners;
    plan.blocks = std::max(plan.blocks, layer.owners);
  }
  const ResidentLayer& top = plan.layers[plan.hidden - 1];
  const int classes = round_up(widths.back(), 4);
  plan.head = {top.outputs,
               widths.back(),
               classes,
               top.rows(),
               top.owners,
               shared.take((top.rows() + std::int64_t{3}) * classes + top.rows()),
               mail.take(std::int64_t{classes} * top.owners, line),
               parameters};
  if (shared.used > capacity) return std::nullopt;

  plan.assign(large_shape, Home::large_tile);
  plan.assign(small_shape, Home::small_tile);
  Arena overflow;
  for (ResidentLayer& layer : std::span(plan.layers, plan.hidden)) {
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
  plan.mailbox_words = static_cast<int>(mail.used);
  plan.overflow_floats = static_cast<int>(overflow.used);
  return plan;
}

}  // namespace perceptile::online
