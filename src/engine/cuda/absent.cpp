// The GPU back end of a build that had no CUDA toolkit.
#include "engine/cuda/platform.hpp"
#include "perceptile/error.hpp"

namespace perceptile::cuda {

std::optional<LoadFailure> try_to_load(int /*index*/) {
  return LoadFailure{.message = "this build has no GPU support"};
}

std::string card_name(int index) { throw Error(why_unusable(index)); }

std::unique_ptr<Platform> make_platform(const Network& /*network*/, const Recipe& /*recipe*/, int index,
                                        std::optional<gemm::Card> /*card*/) {
  throw Error(why_unusable(index));
}

// With no platform, nothing can reach these.
std::unique_ptr<Learner> make_step(const EngineSetup& /*setup*/, Platform& /*platform*/) { return nullptr; }
std::unique_ptr<Learner> make_resident(const EngineSetup& /*setup*/, Platform& /*platform*/) {
  return nullptr;
}
std::unique_ptr<Learner> make_sweep(const EngineSetup& /*setup*/, Platform& /*platform*/) { return nullptr; }
std::unique_ptr<Learner> make_batch(const EngineSetup& /*setup*/, Platform& /*platform*/) { return nullptr; }
std::unique_ptr<Learner> make_fused(const EngineSetup& /*setup*/, Platform& /*platform*/) { return nullptr; }

}  // namespace perceptile::cuda
