#pragma once

#include <memory>

#include "engine/backend.hpp"
#include "perceptile/device.hpp"

namespace perceptile {

/// Throws an Error, before anything large is allocated, if the net cannot fit in memory, or if the recipe's
/// engine cannot run the device's outside kernels.
std::unique_ptr<Backend> make_backend(const Network& network, const Recipe& recipe, const Device& device);

}  // namespace perceptile
