// The part of the `sweep` engine that the CPU and the GPU share: it cuts a batch into walks, and picks each
// one's block length. docs/internals/online-backprop.md explains the engine.
#pragma once

#include "engine/learner.hpp"
#include "online/block_length.hpp"

namespace perceptile {

/// `Base` is the device's kind of Learner.
template <typename Base>
class SweepDriver : public Base {
 public:
  /// It gives up when a sample overflows, or costs more than `fallback_cost` in the unit of `costs`.
  template <typename... Arguments>
  SweepDriver(const online::BlockCosts& costs, double fallback_cost, Arguments&... of_base)
      : Base(of_base...), costs_(costs), fallback_cost_(fallback_cost) {}

  Trained train(const Batch& batch, const StepRates& steps) override {
    Trained trained;
    while (trained.rows < batch.rows) {
      const int length = memory_.length;
      const std::int64_t left = batch.rows - trained.rows;
      online::BlockWalk blocks = memory_.walk_over(rows_in_walk(memory_, static_cast<int>(left)));
      const bool converged = walk(blocks, batch.slice(trained.rows, left), steps.rates[0]);
      trained.rows += blocks.first;
      trained.blocks += blocks.blocks;
      trained.sweeps += blocks.sweeps;
      if (!converged) {
        memory_ = {};
        break;
      }
      memory_.learn_from(blocks, costs_);
      if (blocks.count < length) continue;
      memory_.ahead = costs_.per_sample(length, online::sweeps_per_length(blocks)) < fallback_cost_;
      if (!memory_.ahead) break;
    }
    return trained;
  }

  [[nodiscard]] bool beats_fallback() const override { return memory_.ahead; }
  [[nodiscard]] std::vector<std::int64_t> tuning() const override { return memory_.saved(); }
  void restore_tuning(std::span<const std::int64_t> saved) override {
    memory_ = online::SweepMemory::restored(saved);
  }

 private:
  /// How many of the `left` rows to train before the block length is reconsidered.
  [[nodiscard]] virtual int rows_in_walk(const online::SweepMemory& memory, int left) const = 0;
  /// Takes `blocks` to their end over the first rows of the batch. False if a single sample overflows before
  /// that.
  virtual bool walk(online::BlockWalk& blocks, const Batch& batch, float rate) = 0;

  online::BlockCosts costs_;
  double fallback_cost_;
  online::SweepMemory memory_;
};

}  // namespace perceptile
