#include "train/device_net.hpp"

#include <fmt/format.h>

#include <utility>
#include <vector>

#include "perceptile/error.hpp"
#include "perceptile/names.hpp"
#include "train/initial_net.hpp"
#include "util/finite.hpp"

namespace perceptile {

DeviceNet::DeviceNet(Recipe recipe, Device device, Pipeline pipeline, std::span<const float> start)
    : pipeline_(std::move(pipeline)),
      recipe_(pipeline_.adapted(std::move(recipe))),
      device_(std::move(device)) {
  recipe_.validate();
  network_ = pipeline_.network(recipe_);
  if (network_.task == Task::classify && is_robust(recipe_.loss))
    throw Error(
        fmt::format("the loss {} needs a regression, and this net has classes", name_of(recipe_.loss)));
  backend_ = make_backend(network_, recipe_, device_);
  BackendState initial;
  initial.parameters = start.empty() ? initial_weights(network_, recipe_.initialization, recipe_.seed)
                                     : std::vector<float>(start.begin(), start.end());
  backend_->restore(initial);
}

DeviceNet::DeviceNet(const Recipe& recipe, const Device& device, const Model& start)
    : DeviceNet(shaped_like(start, recipe), device, Pipeline::of(start), start.parameters()) {}

Model DeviceNet::model(Weights which) const {
  std::vector<float> parameters = backend_->parameters(which);
  if (!all_finite(parameters)) throw Diverged("training diverged: the weights are not finite");
  return pipeline_.model(recipe_, std::move(parameters));
}

}  // namespace perceptile
