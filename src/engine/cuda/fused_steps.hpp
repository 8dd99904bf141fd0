// Trains a `TensorNet` with the fused kernel, many steps to a launch.
#pragma once

#include <map>

#include "engine/cuda/tensor_net.hpp"
#include "fused/fused.hpp"

namespace perceptile::cuda {

/// The view must be in fp32 or `T`.
template <typename T>
fused::Inputs<T> fused_inputs(ConstMatrixView x) {
  if (x.element == Element::fp32) return {.wide = global_of<const float>(x)};
  return {.rounded = global_of<const T>(x)};
}

/// The net's layers from `first` on, without a plan.
template <typename T>
fused::Stack<T> stack_of(const TensorNet<T>& net, Activation activation, int first) {
  fused::Stack<T> stack{.plan = {}, .layers = {}, .activation = activation};
  for (int index = first; index < net.layers(); ++index)
    stack.layers[index - first] = {net.layer(index).rounded.all(), net.layer(index).bias.data()};
  return stack;
}

template <typename T>
class FusedSteps {
 public:
  /// The net must have a plan for the recipe's batch. Any `plans` replace the cost model's choice.
  FusedSteps(const Context& context, const TensorNet<T>& net, std::map<int, fused::Plan> plans = {});

  /// Whether the kernel can read the matrices where they lie.
  [[nodiscard]] static bool reads(const Examples& examples);
  void train(const Examples& examples, const StepRates& steps);

 private:
  /// Sets `steps_` up for steps of that many rows, and returns how many one launch may take.
  int plan_for(int rows);
  /// Steps of the same size wait in `steps_` for this, which starts them on the rows from `first` on.
  void launch(const Examples& examples, std::int64_t first);

  const Context& context_;
  fused::Steps<T> steps_{};
  std::map<int, fused::Plan> plans_;  ///< by the rows of a step
  Buffer<float> workspace_;
};

}  // namespace perceptile::cuda
