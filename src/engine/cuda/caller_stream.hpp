// Lends a net's stream to the caller's for one call.
#pragma once

#include <cstdint>
#include <functional>
#include <map>

#include "engine/cuda/runtime.hpp"

namespace perceptile::cuda {

class CallerStream {
 public:
  explicit CallerStream(const Stream& stream);

  /// Between these, the net's work goes to `theirs`, after that of earlier calls on any stream. Even
  /// predictions share memory.
  void begin(cudaStream_t theirs);
  void end() noexcept;
  /// The same order for work on the net's own stream.
  void follow_calls() const;

  [[nodiscard]] bool is_capturing() const { return capturing_; }
  [[nodiscard]] bool was_captured() const { return was_captured_; }

  /// As `Platform::replay`.
  void replay(std::int64_t key, const std::function<void()>& enqueue);

 private:
  const Stream& stream_;
  std::unique_ptr<CUevent_st, Destroyer<cudaEventDestroy>> ended_;
  std::optional<cudaStream_t> ended_on_;
  bool capturing_ = false;
  bool was_captured_ = false;
  std::map<std::int64_t, Graph> graphs_;
  std::int64_t allocations_ = 0;  ///< of the stream when the graphs were recorded
};

}  // namespace perceptile::cuda
