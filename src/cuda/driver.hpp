// Questions to NVIDIA's driver, which answers them even where the CUDA runtime will not start.
#pragma once

#include <vector>

namespace perceptile::cuda {

struct Driver {
  int version = 0;                ///< the newest CUDA that it knows, as in 12040; 0 if there is no driver
  std::vector<int> capabilities;  ///< of each visible GPU, as in 86

  static Driver installed();
};

}  // namespace perceptile::cuda
