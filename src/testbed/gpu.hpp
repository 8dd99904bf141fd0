#pragma once

#include <optional>
#include <string>

namespace perceptile::testbed {

struct Gpu {
  int index = 0;
  std::string name{};
  int capability = 0;     ///< as in 90
  std::string address{};  ///< on the bus; unlike the index, it is the same in every process
};

/// Starts no context. Throws an Error that says why, if there is no such card.
Gpu find_gpu(int index);
/// By a name that --device takes. Nothing means the host shim.
std::optional<Gpu> choose_gpu(const std::string& device);

}  // namespace perceptile::testbed
