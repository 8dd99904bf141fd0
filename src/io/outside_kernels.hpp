// `train --kernel`: from source files to kernels that perceptile-testbed has verified.
#pragma once

#include <string>
#include <vector>

#include "perceptile/device.hpp"
#include "perceptile/error.hpp"
#include "perceptile/kernel.hpp"

namespace perceptile {

/// The testbed found a fault, and has described it on standard error.
class KernelRejected : public Error {
 public:
  using Error::Error;
};

struct OutsideKernel {
  std::string file;
  /// The digest is of the source and not of the binary, so that a run can go on after a new compiler or on
  /// another device.
  std::string source_digest;
  Kernel kernel;
};

/// Has the testbed build and verify each file for `device`, and loads the very binaries that passed.
std::vector<OutsideKernel> prepare_kernels(const std::vector<std::string>& files, const Device& device);

}  // namespace perceptile
