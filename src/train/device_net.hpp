// A net on a device, with all that makes a model of it. `Net`, `Trainer` and `Committee` are built on it.
#pragma once

#include <memory>
#include <span>

#include "engine/backend.hpp"
#include "train/pipeline.hpp"

namespace perceptile {

class DeviceNet {
 public:
  /// With no `start`, it has the recipe's initial weights.
  DeviceNet(Recipe recipe, Device device, Pipeline pipeline, std::span<const float> start = {});
  /// The model's shape replaces the recipe's.
  DeviceNet(const Recipe& recipe, const Device& device, const Model& start);

  [[nodiscard]] const Recipe& recipe() const { return recipe_; }
  [[nodiscard]] const Device& device() const { return device_; }
  [[nodiscard]] const Network& network() const { return network_; }
  [[nodiscard]] const Pipeline& pipeline() const { return pipeline_; }
  [[nodiscard]] Pipeline& pipeline() { return pipeline_; }
  [[nodiscard]] Backend& backend() const { return *backend_; }

  /// Throws Diverged if the weights are not finite.
  [[nodiscard]] Model model(Weights which) const;

 private:
  Pipeline pipeline_;
  Recipe recipe_;
  Device device_;
  Network network_;
  std::unique_ptr<Backend> backend_;
};

}  // namespace perceptile
