#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "engine/platform.hpp"
#include "perceptile/net.hpp"

namespace perceptile::bench {

/// Matrices in the memory of a net's device, which last as long as this does.
class DeviceArrays {
 public:
  explicit DeviceArrays(const Net& net);

  /// A copy, whose stride is a multiple of `alignment` elements.
  MatrixView place(ConstMatrixView values, Element element, int alignment = 1);
  /// A whole matrix that `place` made, in dense fp32. The work that writes it must have ended.
  [[nodiscard]] std::vector<float> read(ConstMatrixView view) const;
  /// Fills L2 by a large copy, on the default stream.
  void evict_cache();
  /// Calls `enqueue` with a stream, and on a GPU replays that from a graph at later calls with the same key.
  void replay(int key, const std::function<void(void*)>& enqueue);
  void await_replays() const { platform_->wait(); }

 private:
  std::unique_ptr<Platform> platform_;
  std::vector<std::shared_ptr<void>> memory_;
  std::shared_ptr<void> filler_;
};

}  // namespace perceptile::bench
