// What the back end asks of an engine.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "engine/backend.hpp"
#include "engine/cpu/layers.hpp"
#include "engine/cpu/team.hpp"

namespace perceptile::cpu {

/// All that training changes.
struct Learned {
  Layers weights;
  std::vector<Layers> moments;
  std::int64_t steps = 0;
  std::vector<std::int64_t> engine;  ///< as in `BackendState`
};

/// A pass's samples, made on demand so that they never all exist at once.
struct Samples {
  Index count;
  /// Writes `inputs.rows` samples and their labels, from position `first` of the pass on.
  std::function<void(Index first, View inputs, std::int32_t* labels)> fetch;
};

/// How many samples to fetch at a time: enough to hide the cost of starting a team, but no more than a few
/// megabytes.
inline Index chunk_rows(const Network& net) {
  return std::clamp<Index>((Index{1} << 22) / std::ranges::max(net.widths), 1, 1024);
}

class Learner {
 public:
  Learner() = default;
  Learner(const Learner&) = delete;
  Learner& operator=(const Learner&) = delete;
  virtual ~Learner() = default;

  /// `rates` is as for `Backend::train`.
  virtual PassTotals train(Learned& learned, const Samples& samples, std::span<const float> rates) = 0;
};

// The team must outlive the learner.

/// `step` for an on-line recipe without weight decay.
std::unique_ptr<Learner> make_online_learner(const Network& net, const Recipe& recipe, const Team& team);
/// `step` for every other.
std::unique_ptr<Learner> make_batch_learner(const Network& net, const Recipe& recipe, Team& team);
/// `sweep`, for an on-line recipe.
std::unique_ptr<Learner> make_sweep_learner(const Network& net, const Recipe& recipe, Team& team);

}  // namespace perceptile::cpu
