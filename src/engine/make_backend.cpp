#include "engine/make_backend.hpp"

#include <fmt/format.h>

#include <cmath>

#include "engine/cpu/cpu_backend.hpp"
#include "engine/cuda/cuda_backend.hpp"
#include "engine/recipe_names.hpp"
#include "perceptile/error.hpp"
#include "reference/optimizer.hpp"
#include "util/memory.hpp"

namespace perceptile {
namespace {

/// Whichever device trains, the host must hold a whole BackendState. Sizes are summed in double because those
/// of an absurd net overflow 64 bits.
void require_room_on_host(const Network& network, const Optimizer& optimizer) {
  const double bytes_per_weight = (2.0 + reference::moment_count(optimizer)) * sizeof(float);
  const auto weights_in = [&](int layer) { return (network.inputs(layer) + 1.0) * network.outputs(layer); };
  double needed = 0;
  int largest = 0;
  for (int layer = 0; layer < network.layers(); ++layer) {
    needed += bytes_per_weight * weights_in(layer);
    if (weights_in(layer) > weights_in(largest)) largest = layer;
  }
  if (const double limit = memory_limit(); needed > limit) {
    throw Error(
        fmt::format("the net cannot fit in memory: it needs {:g} GB, and there are {:g} GB; its largest "
                    "layer has {} inputs and {} outputs",
                    std::ceil(needed / 1e8) / 10, std::floor(limit / 1e8) / 10, network.inputs(largest),
                    network.outputs(largest)));
  }
}

}  // namespace

std::unique_ptr<Backend> make_backend(const Network& network, const Recipe& recipe, const Device& device) {
  if (!device.kernels().empty() && recipe.engine != Engine::automatic && recipe.engine != Engine::step) {
    throw Error(fmt::format("the engine '{}' is fused, so it cannot run outside kernels; choose auto or step",
                            name_of(engine_names, recipe.engine)));
  }
  require_room_on_host(network, recipe.optimizer);
  return device.is_cuda() ? cuda::make_backend(network, recipe, device.cuda_index(), device.kernels())
                          : cpu::make_backend(network, recipe, device.threads(), cpu::best_instruction_set(),
                                              device.kernels());
}

}  // namespace perceptile
