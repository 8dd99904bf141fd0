#include "engine/abi/step_learner.hpp"

#include <algorithm>
#include <utility>

namespace perceptile::abi {
namespace {

constexpr std::int64_t float_bytes = sizeof(float);

perceptile_input as_input(perceptile_output matrix) { return {matrix.data, matrix.ld}; }

perceptile_output scores_of(const Batch& batch) { return {batch.scores, batch.classes}; }

perceptile_dims product_dims(std::int64_t rows, std::int64_t depth, std::int64_t columns,
                             perceptile_layout layout) {
  return {rows, depth, columns, PERCEPTILE_IDENTITY, layout};
}

}  // namespace

StepLearner::StepLearner(const Machine& machine, const EngineSetup& setup, std::int64_t max_rows)
    : machine_(machine),
      launcher_(machine, {setup.kernels.begin(), setup.kernels.end()}),
      net_(setup.network),
      recipe_(setup.recipe),
      max_rows_(max_rows),
      moments_(reference::moment_count(recipe_.optimizer)) {}

void StepLearner::reserve(std::int64_t forward_rows, std::int64_t backward_rows) {
  if (forward_rows <= forward_rows_ && backward_rows <= backward_rows_) return;
  forward_rows = std::max(forward_rows, std::exchange(forward_rows_, 0));
  backward_rows = std::max(backward_rows, std::exchange(backward_rows_, 0));
  ++reallocations_;
  layers_.clear();

  // The built-in kernels are quickest on rows of whole quads. An outside kernel that finds its alignment
  // needs no copies.
  std::int64_t alignment = 4 * float_bytes;
  for (const Kernel& kernel : launcher_.kernels())
    alignment = std::max<std::int64_t>(alignment, kernel.descriptor().alignment);
  for (int layer = 0; layer < net_.layers(); ++layer) {
    const std::int64_t pitch = round_up(net_.outputs(layer) * float_bytes, alignment);
    const auto matrix = [&](std::int64_t rows) {
      return Matrix{machine_.allocate(rows * pitch), pitch / float_bytes};
    };
    layers_.push_back(
        {matrix(forward_rows), matrix(forward_rows), matrix(backward_rows), matrix(backward_rows)});
  }
  losses_ = machine_.allocate(backward_rows * float_bytes);
  forward_rows_ = forward_rows;
  backward_rows_ = backward_rows;
}

float* StepLearner::gradient_room() {
  if (!gradient_)
    gradient_ = machine_.allocate(static_cast<std::int64_t>(net_.parameter_count()) * float_bytes);
  return static_cast<float*>(gradient_.get());
}

perceptile_dims StepLearner::dims_of(int layer, const Batch& batch) const {
  const Activation activation = layer + 1 < net_.layers() ? net_.activation : net_.output_activation();
  return {batch.rows, net_.inputs(layer), net_.outputs(layer), static_cast<std::int32_t>(activation), 0};
}

perceptile_input StepLearner::input_of(int layer, const Batch& batch) const {
  return layer == 0 ? perceptile_input{batch.inputs, batch.pitch} : layers_[layer - 1].output;
}

void StepLearner::forward_layer(int layer, const Batch& batch) {
  const float* parameters = weights_.parameters;
  const perceptile_dims dims = dims_of(layer, batch);
  // The loss starts from z, so nothing reads the last layer's output.
  const bool hidden = layer + 1 < net_.layers();
  perceptile_linear_forward_args linear{.dims = dims,
                                        .input = input_of(layer, batch),
                                        .weights = {parameters + net_.weight_offset(layer), dims.inputs},
                                        .bias = parameters + net_.bias_offset(layer),
                                        .z = hidden ? layers_[layer].z : scores_of(batch),
                                        .output = layers_[layer].output};
  const perceptile_activation_forward_args activation{dims, as_input(linear.z), linear.output};
  const perceptile_gemm_args product{product_dims(dims.rows, dims.inputs, dims.outputs, PERCEPTILE_NT),
                                     linear.input,
                                     linear.weights,
                                     linear.z,
                                     1,
                                     1};

  const auto omits_z = [&] {
    const Kernel* kernel = launcher_.outside(linear);
    return kernel != nullptr && reference::omits(kernel->descriptor().omissions, PERCEPTILE_NO_Z);
  };
  const bool activates_apart = omits_z() || (hidden && launcher_.outside(activation) != nullptr);
  if (activates_apart) linear.dims.activation = PERCEPTILE_IDENTITY;
  if (omits_z()) std::swap(linear.z, linear.output);  // the identity's output is z
  if (launcher_.outside(linear) == nullptr && launcher_.outside(product) != nullptr) {
    if (!launcher_.in_dry_run())
      machine_.narrow({linear.bias, 0}, linear.z, PERCEPTILE_FP32, {dims.rows, dims.outputs});
    launcher_.run(product);
    if (hidden) launcher_.run(activation);
  } else {
    launcher_.run(linear);
    if (hidden && activates_apart) launcher_.run(activation);
  }
}

void StepLearner::backward_layer(int layer, const Batch& batch) {
  const perceptile_dims dims = dims_of(layer, batch);
  const Layer& below = layers_[layer - 1];
  const perceptile_linear_backward_args linear{dims,
                                               layers_[layer].delta,
                                               {weights_.parameters + net_.weight_offset(layer), dims.inputs},
                                               below.gradient};
  const perceptile_gemm_args product{product_dims(dims.rows, dims.outputs, dims.inputs, PERCEPTILE_NN),
                                     linear.delta,
                                     linear.weights,
                                     linear.gradient,
                                     1,
                                     0};
  if (launcher_.outside(linear) == nullptr && launcher_.outside(product) != nullptr) {
    launcher_.run(product);
  } else {
    launcher_.run(linear);
  }
  launcher_.run(
      perceptile_activation_backward_args{dims_of(layer - 1, batch), below.z, below.gradient, below.delta});
}

void StepLearner::update_layer(int layer, const Batch& batch, const reference::StepConstants<float>& step) {
  const perceptile_dims dims = dims_of(layer, batch);
  const perceptile_dims as_product = product_dims(dims.outputs, dims.rows, dims.inputs, PERCEPTILE_TN);
  const Kernel* update_kernel = launcher_.find(PERCEPTILE_WEIGHT_UPDATE, dims);
  const Kernel* kernel =
      update_kernel != nullptr ? update_kernel : launcher_.find(PERCEPTILE_GEMM, as_product);

  // Most of a step would be lost if the weights were rounded to 16 bits, so such a kernel only finds the
  // gradient.
  const bool in_place =
      moments_ == 0 && (kernel == nullptr || kernel->descriptor().storage == PERCEPTILE_FP32);
  const std::size_t offset = net_.weight_offset(layer);
  float* target = (in_place ? weights_.parameters : gradient_room()) + offset;
  perceptile_weight_update_args linear{.dims = dims,
                                       .delta = layers_[layer].delta,
                                       .input = input_of(layer, batch),
                                       .weights = {target, dims.inputs},
                                       .bias = target + dims.outputs * dims.inputs,
                                       .alpha = in_place ? -step.rate : 1,
                                       .beta = in_place ? step.keep : 0};
  if (kernel == update_kernel) {
    launcher_.run(linear);
  } else {
    launcher_.run(perceptile_gemm_args{as_product, linear.delta, linear.input, linear.weights, linear.alpha,
                                       linear.beta});
    // For the bias alone: the built-in update of a layer with one input, whose weights fall on spent memory.
    linear.dims.inputs = 1;
    linear.weights = {layers_[layer].gradient.memory.get(), 1};
    launcher_.run_builtin(linear);
  }
  if (moments_ == 0 && !in_place && !launcher_.in_dry_run())
    machine_.optimize(step, 0, target, weights_.parameters + offset, nullptr,
                      dims.outputs * (dims.inputs + 1));
}

void StepLearner::loss(const Batch& batch) {
  perceptile_dims dims = dims_of(net_.layers() - 1, batch);
  dims.variant = static_cast<std::int32_t>(net_.loss);
  const perceptile_loss_args args{.dims = dims,
                                  .z = as_input(scores_of(batch)),
                                  .labels = batch.targets.labels,
                                  .loss = static_cast<float*>(losses_.get()),
                                  .delta = layers_.back().delta,
                                  .smoothing = recipe_.label_smoothing,
                                  .scale = 1.0F / static_cast<float>(batch.rows)};
  // The ABI's loss takes only labels.
  if (batch.targets.are_labels()) return launcher_.run(args);
  if (launcher_.outside(args) != nullptr)
    throw IdleKernel("an outside loss kernel takes labels, and these targets are floats");
  machine_.loss_gradient(args, batch.targets);
}

void StepLearner::forward_pass(const Batch& batch) {
  for (int layer = 0; layer < net_.layers(); ++layer) forward_layer(layer, batch);
}

void StepLearner::backward_pass(const Batch& batch) {
  for (int layer = net_.layers() - 1; layer > 0; --layer) backward_layer(layer, batch);
}

void StepLearner::send_to_inputs(const Batch& batch, perceptile_output dx) {
  launcher_.run_builtin(perceptile_linear_backward_args{
      dims_of(0, batch), layers_[0].delta, {weights_.parameters, net_.inputs()}, dx});
}

void StepLearner::write_gradient(const Batch& batch, float factor, float* flat) {
  for (int layer = 0; layer < net_.layers(); ++layer) {
    launcher_.run_builtin(
        perceptile_weight_update_args{.dims = dims_of(layer, batch),
                                      .delta = layers_[layer].delta,
                                      .input = input_of(layer, batch),
                                      .weights = {flat + net_.weight_offset(layer), net_.inputs(layer)},
                                      .bias = flat + net_.bias_offset(layer),
                                      .alpha = factor,
                                      .beta = 0});
  }
}

void StepLearner::step(const Batch& batch, float rate, std::int64_t number) {
  reserve(batch.rows, batch.rows);
  forward_pass(batch);
  loss(batch);
  const auto constants = reference::step_constants<float>(recipe_.optimizer, rate, number);
  for (int layer = net_.layers() - 1; layer >= 0; --layer) {
    if (layer > 0) backward_layer(layer, batch);
    update_layer(layer, batch, constants);
  }
  if (moments_ == 0 || launcher_.in_dry_run()) return;
  machine_.optimize(constants, moments_, gradient_room(), weights_.parameters, weights_.moments,
                    static_cast<std::int64_t>(net_.parameter_count()));
}

void StepLearner::prepare(std::int64_t rows) {
  const std::int64_t full = recipe_.batch;
  launcher_.dry_run([&] {
    if (rows >= full) step({.rows = full}, 0, 1);
    if (rows % full != 0) step({.rows = rows % full}, 0, 1);
  });
}

Trained StepLearner::train(const Batch& batch, const StepRates& steps) {
  prepare(batch.rows);
  launcher_.require_all_called();  // only now, because fetching the batch is what calls a deformation
  const std::int64_t done = recipe_.online() ? train_in_bulk(batch, steps.rates[0]) : 0;
  steps.for_each_step(batch.rows, [&](Step next) {
    if (next.first >= done) step(batch.slice(next.first, next.rows), next.rate, next.number);
  });
  return {.rows = batch.rows};
}

void StepLearner::score(const Batch& batch) {
  constexpr std::int64_t rows_at_once = 2048;
  for (std::int64_t first = 0; first < batch.rows; first += rows_at_once) {
    const Batch part = batch.slice(first, std::min(rows_at_once, batch.rows - first));
    reserve(part.rows, 0);
    forward_pass(part);
  }
}

}  // namespace perceptile::abi
