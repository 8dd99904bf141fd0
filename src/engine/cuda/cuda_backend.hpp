#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/backend.hpp"
#include "engine/cuda/obstacle.hpp"
#include "gemm/card.hpp"
#include "perceptile/kernel.hpp"

namespace perceptile::cuda {

std::string card_name(int index);

/// Throws an Error if the card cannot run the recipe's engine, or if the net cannot fit in its memory. With
/// outside `kernels` the engine is `step`.
std::unique_ptr<Backend> make_backend(const Network& network, const Recipe& recipe, int index,
                                      const std::vector<Kernel>& kernels = {});

/// The same, using no more of the GPU than `card` says that it has. Only a build with CUDA defines it.
std::unique_ptr<Backend> make_backend(const Network& network, const Recipe& recipe, int index,
                                      const gemm::Card& card, const std::vector<Kernel>& kernels = {});

}  // namespace perceptile::cuda
