#pragma once

#include "engine/abi/machine.hpp"

namespace perceptile::abi {

/// The loops of kernels/reference in float, as kernels that run on the host. None needs a workspace.
const KernelTable& host_kernels();

}  // namespace perceptile::abi
