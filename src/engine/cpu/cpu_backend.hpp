#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/backend.hpp"
#include "engine/cpu/simd.hpp"
#include "perceptile/kernel.hpp"

namespace perceptile::cpu {

/// Throws an Error if the recipe's engine needs a GPU, or if the net cannot fit in memory. With 0 threads, as
/// many as OpenMP offers. With outside `kernels` the recipe must leave the engine at `step`.
std::unique_ptr<Backend> make_backend(const Network& network, const Recipe& recipe, int threads,
                                      InstructionSet set = best_instruction_set(),
                                      const std::vector<Kernel>& kernels = {});

/// The vector instructions that were chosen for this processor, such as "AVX2".
std::string instruction_set();

}  // namespace perceptile::cpu
