#include "engine/cuda/fused_steps.hpp"

namespace perceptile::cuda {

template <typename T>
FusedSteps<T>::FusedSteps(const Context& context, const TensorNet<T>& net, std::map<int, fused::Plan> plans)
    : context_(context), plans_(std::move(plans)) {
  const Network& network = context.network;
  steps_.stack = stack_of(net, network.activation, 0);
  for (int index = 0; index < net.layers(); ++index) {
    const auto& state = net.layer(index).state;
    steps_.masters[index] = {
        {state[0].data(), state[1].data(), state[2].data()}, network.inputs(index), network.outputs(index)};
  }
  steps_.classes = network.classes();
  steps_.optimizer = context.recipe.optimizer;
  steps_.moments = context.moment_count();
  steps_.loss = context.loss();
  steps_.delta_scale = delta_scale;
  steps_.tally = context.tally;
  steps_.state = context.step;
}

template <typename T>
bool FusedSteps<T>::reads(const Examples& examples) {
  const auto& [x, targets, weights] = examples;
  const auto is = [](ConstMatrixView view, bool other_type) {
    return view.memory == Memory::device && (view.element == Element::fp32 || other_type);
  };
  return is(x, x.element == element_of(type_of<T>)) && is(targets, is_integer(targets.element)) &&
         (weights.data == nullptr || is(weights, false));
}

// A step's plan depends on its size alone, so the bits do not depend on how the steps fall into calls.
template <typename T>
void FusedSteps<T>::train(const Examples& examples, const StepRates& steps) {
  std::int64_t first = 0;
  int room = 0;
  steps_.count = 0;
  steps.for_each_step(examples.x.rows, [&](Step step) {
    if (steps_.count > 0 && (steps_.count == room || step.rows != steps_.rows)) {
      launch(examples, first);
      first = step.first;
    }
    if (steps_.count == 0) room = plan_for(static_cast<int>(step.rows));
    steps_.rates[steps_.count++] = step.rate;
  });
  if (steps_.count > 0) launch(examples, first);
}

template <typename T>
int FusedSteps<T>::plan_for(int rows) {
  steps_.rows = rows;
  constexpr std::size_t max_plans = 64;
  if (!plans_.contains(steps_.rows)) {
    if (plans_.size() == max_plans) plans_.clear();
    plans_[steps_.rows] = fused::plan_training(context_.card, context_.network, steps_.rows).value();
  }
  steps_.stack.plan = plans_[steps_.rows];
  if (const std::size_t needed = steps_.stack.plan.workspace_floats(); workspace_.size() < needed)
    workspace_ = {needed, context_.stream};
  steps_.workspace = workspace_.data();
  return fused::steps_in_launch(context_.card, steps_.stack.plan, rows);
}

template <typename T>
void FusedSteps<T>::launch(const Examples& examples, std::int64_t first) {
  const std::int64_t rows = std::int64_t{steps_.rows} * steps_.count;
  steps_.x = fused_inputs<T>(examples.x.slice(first, rows));
  steps_.targets = examples.targets.slice(first, rows);
  steps_.weights = examples.weights.slice(first, rows);
  fused::train(context_.card, steps_, context_.stream);
  steps_.count = 0;
}

template class FusedSteps<__half>;
template class FusedSteps<__nv_bfloat16>;

}  // namespace perceptile::cuda
