// Where the `resident` kernel keeps a net, worked out on the host.
#pragma once

#include <cstdint>
#include <optional>

#include "gemm/card.hpp"
#include "perceptile/network.hpp"

namespace perceptile::online {

constexpr int resident_threads = 256;
constexpr int most_hidden_layers = 32;
constexpr int scratch_pitch =
    72;  ///< a row's 64 partial sums, and padding that keeps rows on different banks

/// A tile of registers: `groups` times 4 rows, by `spans` times two columns for each thread.
struct RegisterShape {
  int groups;
  int spans;
};
/// Together they take 208 of a thread's 255 registers.
constexpr RegisterShape large_shape{4, 5};
constexpr RegisterShape small_shape{2, 3};

enum class Home : std::int32_t { large_tile, small_tile, shared, partly_global };

/// One hidden layer. Block b, if it is one of the `owners`, has the weights into units [4 * groups * b, ...).
struct ResidentLayer {
  int inputs;
  int outputs;
  int groups;
  int owners;
  int pairs;                 ///< of columns, with the padding of the layer below
  std::uint32_t reciprocal;  ///< of 4 * groups, times 2^32
  Home home;
  int shared_groups;
  // Offsets, in floats: into shared memory, the mailboxes, a block's overflow in global memory, and the
  // parameters.
  int shared_weights;
  int shared_input;
  int shared_units;  ///< biases, slopes and deltas
  int outputs_mailbox;
  int gradient_mailbox;
  int overflow;
  std::int64_t parameters;
};

struct ResidentPlan {
  int blocks;
  int hidden;
  ResidentLayer layers[most_hidden_layers];

  // The last layer is cut the other way: a block has the weights out of its own units.
  int classes;
  int padded_classes;
  std::int64_t head_parameters;
  int shared_head;  ///< their weights, those units' outputs, and all classes' biases, scores and deltas
  int scores_mailbox;

  int shared_scratch;
  int shared_floats;
  int mailbox_words;    ///< of one step's mailboxes
  int overflow_floats;  ///< of one block

  /// Nothing, if the net has no hidden layer or too many, or if even its vectors overflow shared memory.
  static std::optional<ResidentPlan> of(const Network& network, const gemm::Card& card);

  [[nodiscard]] std::int64_t overflow_bytes() const { return std::int64_t{4} * overflow_floats * blocks; }
};

}  // namespace perceptile::online
