#pragma once

#include <functional>
#include <vector>

#include "engine/cuda/runtime.hpp"
#include "timing.hpp"

namespace perceptile::bench {

using Enqueue = std::function<void()>;

/// Each entrant is recorded `calls` times in a CUDA graph. The graphs are warmed up, then take turns for
/// `rounds`.
std::vector<Timing> race(const cuda::Stream& stream, const std::vector<Enqueue>& entrants, int calls,
                         int rounds = 9);

}  // namespace perceptile::bench
