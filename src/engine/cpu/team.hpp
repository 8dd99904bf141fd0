// Work is cut into as many shares as threads were asked for, and whatever threads turn up deal the shares
// among themselves. Sums follow the shares, so the bits do not depend on what OpenMP grants.
#pragma once

#include <functional>

#include "engine/cpu/barrier.hpp"
#include "engine/cpu/simd.hpp"

namespace perceptile::cpu {

/// One thread's place in a running team.
class Worker {
 public:
  Worker(int thread, int threads, int shares, Barrier& barrier)
      : thread_(thread), threads_(threads), shares_(shares), barrier_(&barrier) {}

  [[nodiscard]] bool leads() const { return thread_ == 0; }

  /// Calls `work(share)` for this thread's shares, which are the same ones each time.
  template <typename Work>
  void for_shares(const Work& work) const {
    for (int share = thread_; share < shares_; share += threads_) work(share);
  }

  /// A barrier: after it, every thread sees what all have written before it.
  void sync() const { barrier_->arrive_and_wait(thread_, threads_); }

 private:
  int thread_;
  int threads_;
  int shares_;
  Barrier* barrier_;
};

class Team {
 public:
  using Job = std::function<void(const Worker&)>;

  /// With 0 threads, as many as `default_threads`. Inference sizes its own team, of up to `inference_threads`
  /// if those are more.
  explicit Team(int threads, InstructionSet set = best_instruction_set(), int inference_threads = 0);

  [[nodiscard]] int inference_threads() const { return inference_threads_; }
  [[nodiscard]] int shares() const { return shares_; }
  [[nodiscard]] InstructionSet instructions() const { return instructions_; }

  /// Runs `job` on every thread at once. It must not throw.
  void run(const Job& job);

  /// Calls `lead` on this thread while the others stand by for its `run`s. Many short jobs then cost one
  /// parallel region, and not one of OpenMP's long spins each.
  void stay_together(const std::function<void()>& lead);

 private:
  void in_parallel(const Job& job) const;

  int shares_;
  int inference_threads_;
  InstructionSet instructions_;
  const Worker* leader_ = nullptr;  ///< while staying together
  const Job* job_ = nullptr;        ///< none sends the others home
};

}  // namespace perceptile::cpu
