// Why a GPU cannot be used, and what would change that. None of it needs a toolkit.
#pragma once

#include <optional>
#include <string>

#include "engine/cuda/driver.hpp"
#include "perceptile/device.hpp"

namespace perceptile::cuda {

/// What came of trying to load this build's kernels on a card.
struct LoadFailure {
  int toolkit = 0;       ///< the build's CUDA, as in 12040; 0 if it has none
  bool no_code = false;  ///< the driver found no code in the build that it could run on the card
  std::string message;
};

/// Nothing if the kernels load. Each kind of build defines it.
std::optional<LoadFailure> try_to_load(int index);

GpuObstacle diagnose(const LoadFailure& failure, const Driver& driver, int index);

/// Why GPU `index` cannot be used, or nothing if it can.
std::string why_unusable(int index);

}  // namespace perceptile::cuda
