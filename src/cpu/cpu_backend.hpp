#pragma once

#include <memory>
#include <string>

#include "model/backend.hpp"

namespace perceptile::cpu {

/// Throws an Error if the recipe's engine needs a GPU, or if the net cannot fit in memory.
std::unique_ptr<Backend> make_backend(const Network& network, const Recipe& recipe, int threads);

/// The vector instructions that were chosen for this processor, such as "AVX2".
std::string instruction_set();

}  // namespace perceptile::cpu
