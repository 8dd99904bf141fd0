#pragma once

#include <optional>
#include <string>

namespace perceptile::testbed {

struct Gpu {
  int index = 0;
  std::string name{};
  int capability = 0;  ///< as in 90
  std::string uuid{};  ///< unlike the index or the PCI address, it names this card on every machine
};

struct GpuChoice {
  std::optional<Gpu> gpu;  ///< with none, kernels run on the host shim
  std::string why_not{};   ///< why "auto" found no GPU
};

/// By a name that --device takes; "auto" is the first usable GPU. Throws an Error with advice if a GPU that
/// was asked for cannot be used, or if "auto" finds only one that another build could use. It starts a
/// worker, and opens no context in this process.
GpuChoice choose_gpu(const std::string& device);

}  // namespace perceptile::testbed
