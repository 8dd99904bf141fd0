// The one GPU timer, for kernels, translated functions and perceptile-bench.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "engine/cuda/runtime.hpp"
#include "testbed/statistics.hpp"

namespace perceptile::testbed {

/// Puts work on a stream.
using Enqueue = std::function<void()>;

/// Times consecutive segments of work on a stream, with one event between neighbours. The caller decides
/// what is in the cache, and keeps the GPU busy beforehand so that it does not wait for the host inside a
/// segment.
class Timer {
 public:
  Timer(cudaStream_t stream, int segments);

  /// Calls `enqueue` with each segment's index, between its two events.
  void run(const std::function<void(int)>& enqueue) const { record(enqueue, cudaEventRecordDefault); }
  /// `run` as a graph. The events are in it, so the time that the host takes to launch it does not count.
  [[nodiscard]] cuda::Graph capture(const std::function<void(int)>& enqueue) const;
  /// Waits for the latest run or launch of such a graph, and returns the time of each segment.
  [[nodiscard]] std::vector<double> microseconds() const;

 private:
  void record(const std::function<void(int)>& enqueue, unsigned flags) const;

  cudaStream_t stream_;
  std::vector<std::unique_ptr<CUevent_st, cuda::Destroyer<cudaEventDestroy>>> events_;
};

/// Records each contender `calls` times in a graph. The graphs are warmed up, and then take turns back to
/// back for `rounds`, so operands that fit stay in L2. Returns each contender's microseconds a call.
std::vector<Summary> time_in_turns(const cuda::Stream& stream, const std::vector<Enqueue>& contenders,
                                   int calls, int rounds = 9);

}  // namespace perceptile::testbed
