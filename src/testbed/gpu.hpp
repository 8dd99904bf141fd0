#pragma once

#include <string>

namespace perceptile::testbed {

struct Gpu {
  int index = 0;
  std::string name;
  int capability = 0;  ///< as in 90
};

/// Starts no context. Throws an Error that says why, if there is no such card.
Gpu find_gpu(int index);

}  // namespace perceptile::testbed
