// A GPU as a platform, and its engines. This header needs no toolkit; in a build without one, absent.cpp
// defines it.
#pragma once

#include <memory>
#include <string>

#include "engine/cuda/obstacle.hpp"
#include "engine/registry.hpp"

namespace perceptile::cuda {

std::string card_name(int index);

/// With a `card`, it uses no more of the GPU than that says it has.
std::unique_ptr<Platform> make_platform(const Network& network, const Recipe& recipe, int index,
                                        std::optional<gemm::Card> card = {});

std::unique_ptr<Learner> make_step(const EngineSetup& setup, Platform& platform);
std::unique_ptr<Learner> make_resident(const EngineSetup& setup, Platform& platform);
std::unique_ptr<Learner> make_sweep(const EngineSetup& setup, Platform& platform);
std::unique_ptr<Learner> make_batch(const EngineSetup& setup, Platform& platform);
std::unique_ptr<Learner> make_fused(const EngineSetup& setup, Platform& platform);

}  // namespace perceptile::cuda
