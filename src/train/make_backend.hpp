#pragma once

#include <memory>

#include "model/backend.hpp"
#include "perceptile/device.hpp"

namespace perceptile {

/// Throws an Error, before anything large is allocated, if the net cannot fit in memory.
std::unique_ptr<Backend> make_backend(const Network& network, const Recipe& recipe, const Device& device);

}  // namespace perceptile
