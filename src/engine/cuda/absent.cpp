// The GPU back end of a build that had no CUDA toolkit.
#include "engine/cuda/cuda_backend.hpp"
#include "perceptile/error.hpp"

namespace perceptile::cuda {

std::optional<LoadFailure> try_to_load(int /*index*/) {
  return LoadFailure{.message = "this build has no GPU support"};
}

std::string card_name(int index) { throw Error(why_unusable(index)); }

std::unique_ptr<Backend> make_backend(const Network& /*network*/, const Recipe& /*recipe*/, int index,
                                      const std::vector<Kernel>& /*kernels*/) {
  throw Error(why_unusable(index));
}

}  // namespace perceptile::cuda
