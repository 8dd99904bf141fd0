// Questions to NVIDIA's driver, which answers them even where the CUDA runtime will not start.
#pragma once

#include <vector>

namespace perceptile::cuda {

struct Driver {
  int version = 0;                ///< the newest CUDA that it knows, as in 12040; 0 if there is no driver
  std::vector<int> capabilities;  ///< of each visible GPU, as in 86

  static Driver installed();
};

/// Whether the process has opened the CUDA runtime's context on that GPU, or may have. Asking opens none.
bool has_context(int index);

}  // namespace perceptile::cuda
