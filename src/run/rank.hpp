// The parts of Rank that need neither a launcher nor a GPU.
#pragma once

#include <functional>
#include <optional>

#include "perceptile/run.hpp"

namespace perceptile {

/// As `getenv`.
using Environment = std::function<const char*(const char*)>;

Rank read_rank(const Environment& variable);

/// The ranks of a machine take its `cards` in turn, and pass on to the next where one is not usable. No other
/// card is asked about, since asking opens a context.
std::optional<int> choose_gpu(int on_node, int cards, const std::function<bool(int)>& is_usable);

}  // namespace perceptile
