#pragma once

#include <memory>

#include "engine/abi/machine.hpp"

namespace perceptile::cpu {

/// The calling thread, with the reference loops as its built-in kernels.
std::unique_ptr<abi::Machine> make_machine();

}  // namespace perceptile::cpu
