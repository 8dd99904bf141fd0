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

  /// Between these, the net's work goes to `theirs`, after all that has changed the net on any stream.
  void begin(cudaStream_t theirs);
  void end(bool changed) noexcept;
  /// The same order for work on the net's own stream.
  void follow_changes() const;

  [[nodiscard]] bool is_capturing() const { return capturing_; }
  [[nodiscard]] bool was_captured() const { return was_captured_; }

  /// As `Platform::replay`.
  void replay(std::int64_t key, const std::function<void()>& enqueue);

 private:
  const Stream& stream_;
  std::unique_ptr<CUevent_st, Destroyer<cudaEventDestroy>> changed_;
  std::optional<cudaStream_t> changed_on_;
  bool capturing_ = false;
  bool was_captured_ = false;
  std::map<std::int64_t, Graph> graphs_;
  std::int64_t allocations_ = 0;  ///< of the stream when the graphs were recorded
};

}  // namespace perceptile::cuda
