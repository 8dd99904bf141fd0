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

constexpr int max_layers = 12;
constexpr int max_steps = 128;  ///< of one launch
constexpr int threads = 512;
constexpr int warpgroups = threads / 128;

/// Sums go to global memory in pieces of 16 rows by 8 columns, as they lie in a warp's registers.
constexpr int piece_floats = 16 * 8;

/// ReLU's output gives its slope. The others' would lose it to rounding, so they keep it apart.
PERCEPTILE_PORTABLE constexpr bool keeps_slopes(Activation activation) {
  return activation != Activation::relu;
}

struct LayerPlan {
  int inputs = 0;  ///< padded to a multiple of 16; none if the head has this layer's weights
  int units = 0;   ///< padded alike
  int span = 0;    ///< the units that a warpgroup takes at a time
  int first_piece = 0;  ///< of its gradient

  // Offsets in shared memory.
  int weights = 0;
  int bias = 0;
  int input = 0;
  int output = 0;
  int slope = 0;  ///< or the output, where that gives it
  int delta = 0;

  /// Of the gradient, for 16 units: those of the weights, and one of the biases.
  [[nodiscard]] PERCEPTILE_PORTABLE int pieces_across() const { return inputs / 8 + 1; }
};

/// A first layer with many inputs can have blocks of its own, each with 16 units by `head_inputs` inputs.
constexpr int head_inputs = 64 * warpgroups;

struct HeadPlan {
  int parts = 0;  ///< of the inputs; none if there is no head
  int blocks = 0;
  int rows = 0;     ///< of a step, padded to a multiple of 16
  int buffers = 0;  ///< for a step's inputs: with 2, the next step's arrive during this one

  static constexpr int weight_bytes = 16 * head_inputs * 2;
  [[nodiscard]] PERCEPTILE_PORTABLE int input_offset(int buffer) const {
    return weight_bytes + rows * (16 + buffer * head_inputs) * 2;
  }
};

struct Plan {
  std::array<LayerPlan, max_layers> layers{};
  int count = 0;
  int rows = 0;        ///< that a block takes through the net at a time: a multiple of 16, up to `threads`
  int row_blocks = 0;  ///< those that take rows
  int blocks = 0;      ///< all but the head's; they share the update
  int shared_bytes = 0;

  // For training alone.
  HeadPlan head{};
  int pieces = 0;  ///< of the whole gradient
  int lanes = 0;   ///< that share a row's loss
  int score_pitch = 0;
  int scores = 0;  ///< an offset, like the next two
  int targets = 0;
  int ones = 0;

  /// The workspace has each row block's gradient, then each part's sums of the head, then the head's deltas.
  [[nodiscard]] PERCEPTILE_PORTABLE std::size_t head_sums(int part) const {
    return std::size_t{piece_floats} * pieces * row_blocks + std::size_t{1} * part * head.rows * layers[0].units;
  }
  [[nodiscard]] std::size_t workspace_floats() const { return head_sums(head.parts + 1); }
};

/// None if the layers between these `widths` do not fit. That does not depend on `rows`.
std::optional<Plan> plan_inference(const gemm::Card& card, std::span<const int> widths, int rows);

/// Every plan for steps of `rows` rows. A net that has one for some number has one for all smaller ones.
std::vector<Plan> training_candidates(const gemm::Card& card, const Network& network, int rows);

/// The time that a step should take, in microseconds.
double estimate(const gemm::Card& card, const Plan& plan, int rows);

std::optional<Plan> plan_training(const gemm::Card& card, const Network& network, int rows);

}  // namespace perceptile::fused
