// The CPU as a platform, and its engines.
#pragma once

#include <memory>

#include "engine/cpu/simd.hpp"
#include "engine/registry.hpp"

namespace perceptile::cpu {

/// The threads are those of a `Team`.
std::unique_ptr<Platform> make_platform(const Network& network, const Recipe& recipe, int threads,
                                        InstructionSet set = best_instruction_set(),
                                        int inference_threads = 0);

std::unique_ptr<Learner> make_step(const EngineSetup& setup, Platform& platform);
std::unique_ptr<Learner> make_sweep(const EngineSetup& setup, Platform& platform);

}  // namespace perceptile::cpu
