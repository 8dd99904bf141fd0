// How the fused kernels lay a net out in shared memory, and spread its rows over the card. It needs no GPU.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "gemm/card.hpp"
#include "perceptile/network.hpp"
#include "reference/portable.hpp"

namespace perceptile::fused {

/// In microseconds, for any kernel that takes many steps. It is a tenth of the two seconds that Windows
/// allows, since a card may be much slower than its cost model.
constexpr double longest_launch = 2e5;

constexpr int max_layers = 12;
constexpr int max_width = 128;     ///< of a hidden layer
constexpr int max_steps = 128;     ///< of one launch
constexpr int max_rows = 1 << 30;  ///< of one launch, so that no index overflows past the last

/// Inputs are read this many at a time.
constexpr int slab_depth = 32;
/// The rows that a warpgroup takes through the net together.
constexpr int tile_rows = 64;
constexpr int column_bytes = 2 * tile_rows;
/// They follow a tile's inputs and activations, which makes a bias one more weight of the gradient.
constexpr int columns_of_ones = 16;
/// Below each matrix of weights, so that the pieces of one row lie on different banks.
constexpr int spare_rows = 1;
/// Training's static array ends before this address in shared memory, where its tiles begin.
constexpr int first_tile = 4096;
/// Sums go to global memory in pieces of 16 rows by 8 columns, as they lie in a warp's registers.
constexpr int piece_floats = 16 * 8;

/// Registers limit a block's warpgroups, and the blocks of a multiprocessor.
PERCEPTILE_PORTABLE constexpr int inference_groups(int width) { return width == 64 ? 3 : 4; }
PERCEPTILE_PORTABLE constexpr int inference_blocks(int width) { return width > 64 ? 1 : 2; }
/// In training: those that take rows, and those that sum the gradient.
PERCEPTILE_PORTABLE constexpr int row_groups(int width) { return width > 64 ? 2 : 4; }
PERCEPTILE_PORTABLE constexpr int gradient_groups(int width) { return ceil_div(width, 64); }
PERCEPTILE_PORTABLE constexpr int training_threads(int width) {
  return 128 * (row_groups(width) + gradient_groups(width));
}

/// ReLU's output gives its slope. The others' would lose it to rounding, so they keep it apart.
PERCEPTILE_PORTABLE constexpr bool keeps_slopes(Activation activation) {
  return activation != Activation::relu;
}

/// A first layer with many inputs can have blocks of its own, each with 16 units by `inputs(width)` inputs.
struct HeadPlan {
  int parts = 0;  ///< of the inputs; none if there is no head
  int blocks = 0;
  int rows = 0;     ///< of a step, padded to a multiple of 16
  int buffers = 0;  ///< for a step's inputs: with 2, the next step's arrive during this one

  PERCEPTILE_PORTABLE static constexpr int inputs(int width) { return training_threads(width) / 2; }
  /// Shared memory has the weights, the deltas and the buffers.
  PERCEPTILE_PORTABLE static constexpr int deltas(int width) { return first_tile + 2 * 16 * inputs(width); }
  [[nodiscard]] PERCEPTILE_PORTABLE int buffer(int width, int index) const {
    return deltas(width) + 2 * rows * (16 + index * inputs(width));
  }
};

/// A layer's part of the gradient.
struct Pieces {
  int first = 0;
  int units = 0;   ///< padded to a multiple of 16
  int across = 0;  ///< for 16 units: those of the weights, and one of the biases
};

struct Plan {
  int width = 0;    ///< that every hidden layer is padded to: 32, 64 or 128
  int hidden = 0;   ///< layers
  int inputs = 0;   ///< padded to whole slabs; one slab stands in for a head
  int outputs = 0;  ///< padded to a multiple of 16
  int blocks = 0;   ///< all but the head's
  int weights = 0;  ///< an address in shared memory, like the next
  int biases = 0;
  int shared_bytes = 0;  ///< to ask for

  // For training alone.
  int rows = 0;        ///< that a block takes at a time
  int groups = 0;      ///< that take them, each with a tile of its own
  int row_blocks = 0;  ///< the first blocks, which take rows
  int first_updater = 0;
  int tile_bytes = 0;
  int deltas = 0;  ///< the first hidden layer's offset in a tile; until then any slopes lie there
  int delta_stride = 0;
  int last_deltas = 0;
  int head_sums = 0;  ///< an address in shared memory
  HeadPlan head{};
  int pieces = 0;
  std::array<Pieces, max_layers> layers{};

  /// The workspace has each row block's gradient, then each part's sums of the head, then the head's deltas.
  [[nodiscard]] PERCEPTILE_PORTABLE int head_part(int part) const {
    return piece_floats * pieces * row_blocks + part * head.rows * width;
  }
  [[nodiscard]] std::size_t workspace_floats() const { return head_part(head.parts + 1); }
};

/// None unless there are hidden layers between these `widths`, and they are narrow and fit.
std::optional<Plan> plan_inference(const gemm::Card& card, std::span<const int> widths, int rows);

/// Every plan for steps of `rows` rows. A net that has one for some number has one for all smaller ones.
std::vector<Plan> training_candidates(const gemm::Card& card, const Network& network, int rows);

/// The time that a step should take, in microseconds.
double estimate(const gemm::Card& card, const Plan& plan, int rows);

/// The most for one launch, so that it ends well before a display's watchdog kills it.
int steps_in_launch(const gemm::Card& card, const Plan& plan, int rows);

std::optional<Plan> plan_training(const gemm::Card& card, const Network& network, int rows);

}  // namespace perceptile::fused
