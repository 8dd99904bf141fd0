#pragma once

#include <map>
#include <utility>

#include "engine/cuda/sweep_net.hpp"

namespace perceptile::cuda {

/// The `sweep` engine; docs/internals/online-backprop.md explains it. The host only replays one sweep's
/// launches often enough, and picks the block length between walks.
class SweepLearner final : public Learner {
 public:
  struct Counts {
    std::int64_t samples = 0, blocks = 0, sweeps = 0;
  };

  /// It gives up when a sample overflows, or costs more than `rival_cost`, another engine's microseconds.
  SweepLearner(Training& training, double rival_cost);

  [[nodiscard]] Engine engine() const override { return Engine::sweep; }
  [[nodiscard]] perceptile_type input_type() const override { return PERCEPTILE_FP16; }
  int train(const Samples& samples, std::span<const float> rates) override;

  [[nodiscard]] Scorer* scorer() override { return &net_; }
  [[nodiscard]] online::SweepMemory& memory() { return memory_; }
  /// Since the last call.
  Counts take_counts() { return std::exchange(counts_, {}); }

 private:
  struct Graphs {
    static constexpr int sweeps_in_long =
        8;  ///< kernels overlap within a graph, but not from one to the next
    Graph single, long_run;
  };

  const Graphs& graphs(int length);
  online::WalkProgress walk(const online::WalkJob& job, const online::BlockWalk& blocks);

  Training& training_;
  SweepNet net_;
  online::BlockCosts costs_;
  double rival_cost_;
  std::map<int, Graphs> graphs_;
  online::SweepMemory memory_;
  Counts counts_;
};

}  // namespace perceptile::cuda
