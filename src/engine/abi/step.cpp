#include "engine/abi/step.hpp"

#include <algorithm>
#include <utility>

namespace perceptile::abi {
namespace {

constexpr std::int64_t float_bytes = sizeof(float);

perceptile_input as_input(perceptile_output matrix) { return {matrix.data, matrix.ld}; }

perceptile_dims product_dims(std::int64_t rows, std::int64_t depth, std::int64_t columns,
                             perceptile_layout layout) {
  return {rows, depth, columns, PERCEPTILE_IDENTITY, layout};
}

}  // namespace

Step::Step(std::unique_ptr<Machine> machine, Network net, Recipe recipe, std::vector<Kernel> kernels)
    : machine_(std::move(machine)),
      launcher_(*machine_, std::move(kernels)),
      net_(std::move(net)),
      recipe_(std::move(recipe)),
      moments_(reference::moment_count(recipe_.optimizer)) {}

void Step::reserve(std::int64_t forward_rows, std::int64_t backward_rows) {
  if (forward_rows <= forward_rows_ && backward_rows <= backward_rows_) return;
  forward_rows = std::max(forward_rows, std::exchange(forward_rows_, 0));
  backward_rows = std::max(backward_rows, std::exchange(backward_rows_, 0));
  ++moves_;
  layers_.clear();

  // The built-in kernels are quickest on rows of whole quads. An outside kernel that finds its alignment
  // needs no copies.
  std::int64_t alignment = 4 * float_bytes;
  for (const Kernel& kernel : launcher_.kernels())
    alignment = std::max<std::int64_t>(alignment, kernel.descriptor().alignment);
  for (int layer = 0; layer < net_.layers(); ++layer) {
    const std::int64_t pitch = round_up(net_.outputs(layer) * float_bytes, alignment);
    const auto matrix = [&](std::int64_t rows) {
      return Matrix{machine_->allocate(rows * pitch), pitch / float_bytes};
    };
    layers_.push_back(
        {matrix(forward_rows), matrix(forward_rows), matrix(backward_rows), matrix(backward_rows)});
  }
  losses_ = machine_->allocate(backward_rows * float_bytes);
  forward_rows_ = forward_rows;
  backward_rows_ = backward_rows;
}

float* Step::gradient() {
  if (!gradient_)
    gradient_ = machine_->allocate(static_cast<std::int64_t>(net_.parameter_count()) * float_bytes);
  return static_cast<float*>(gradient_.get());
}

perceptile_dims Step::dims_of(int layer, const Batch& batch) const {
  const Activation activation = layer + 1 < net_.layers() ? net_.activation : net_.output_activation();
  return {batch.rows, net_.inputs(layer), net_.outputs(layer), static_cast<std::int32_t>(activation), 0};
}

perceptile_input Step::input_of(int layer, const Batch& batch) const {
  return layer == 0 ? batch.inputs : layers_[layer - 1].output;
}

void Step::forward(int layer, const float* parameters, const Batch& batch) {
  const perceptile_dims dims = dims_of(layer, batch);
  // The loss starts from z, so nothing reads the last layer's output.
  const bool hidden = layer + 1 < net_.layers();
  perceptile_linear_forward_args linear{.dims = dims,
                                        .input = input_of(layer, batch),
                                        .weights = {parameters + net_.weight_offset(layer), dims.inputs},
                                        .bias = parameters + net_.bias_offset(layer),
                                        .z = hidden ? layers_[layer].z : batch.scores,
                                        .output = layers_[layer].output};
  const perceptile_activation_forward_args activation{dims, as_input(linear.z), linear.output};
  const perceptile_gemm_args product{product_dims(dims.rows, dims.inputs, dims.outputs, PERCEPTILE_NT),
                                     linear.input,
                                     linear.weights,
                                     linear.z,
                                     1,
                                     1};

  const bool activates_apart = hidden && launcher_.outside(activation) != nullptr;
  if (activates_apart) linear.dims.activation = PERCEPTILE_IDENTITY;
  if (launcher_.outside(linear) == nullptr && launcher_.outside(product) != nullptr) {
    if (!launcher_.rehearsing())
      machine_->narrow({linear.bias, 0}, linear.z, PERCEPTILE_FP32, {dims.rows, dims.outputs});
    launcher_.run(product);
    if (hidden) launcher_.run(activation);
  } else {
    launcher_.run(linear);
    if (activates_apart) launcher_.run(activation);
  }
}

void Step::backward(int layer, const float* parameters, const Batch& batch) {
  const perceptile_dims dims = dims_of(layer, batch);
  const Layer& below = layers_[layer - 1];
  const perceptile_linear_backward_args linear{
      dims, layers_[layer].delta, {parameters + net_.weight_offset(layer), dims.inputs}, below.gradient};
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

void Step::update(int layer, float* parameters, const Batch& batch,
                  const reference::StepConstants<float>& step) {
  const perceptile_dims dims = dims_of(layer, batch);
  const perceptile_dims as_product = product_dims(dims.outputs, dims.rows, dims.inputs, PERCEPTILE_TN);
  const Kernel* own = launcher_.find(PERCEPTILE_WEIGHT_UPDATE, dims);
  const Kernel* kernel = own != nullptr ? own : launcher_.find(PERCEPTILE_GEMM, as_product);

  // Most of a step would be lost if the weights were rounded to 16 bits, so such a kernel only finds the
  // gradient.
  const bool in_place =
      moments_ == 0 && (kernel == nullptr || kernel->descriptor().storage == PERCEPTILE_FP32);
  const std::size_t offset = net_.weight_offset(layer);
  float* target = (in_place ? parameters : gradient()) + offset;
  perceptile_weight_update_args linear{.dims = dims,
                                       .delta = layers_[layer].delta,
                                       .input = input_of(layer, batch),
                                       .weights = {target, dims.inputs},
                                       .bias = target + dims.outputs * dims.inputs,
                                       .alpha = in_place ? -step.rate : 1,
                                       .beta = in_place ? step.keep : 0};
  if (kernel == own) {
    launcher_.run(linear);
  } else {
    launcher_.run(perceptile_gemm_args{as_product, linear.delta, linear.input, linear.weights, linear.alpha,
                                       linear.beta});
    // For the bias alone: the built-in update of a layer with one input, whose weights fall on spent memory.
    linear.dims.inputs = 1;
    linear.weights = {layers_[layer].gradient.memory.get(), 1};
    launcher_.run_builtin(linear);
  }
  if (moments_ == 0 && !in_place && !launcher_.rehearsing())
    machine_->optimize(step, 0, target, parameters + offset, nullptr, dims.outputs * (dims.inputs + 1));
}

void Step::score(const float* parameters, const Batch& batch) {
  reserve(batch.rows, 0);
  for (int layer = 0; layer < net_.layers(); ++layer) forward(layer, parameters, batch);
}

void Step::train(Masters masters, const Batch& batch, float rate, std::int64_t number) {
  reserve(batch.rows, batch.rows);
  score(masters.parameters, batch);

  const int last = net_.layers() - 1;
  perceptile_dims dims = dims_of(last, batch);
  dims.variant = static_cast<std::int32_t>(net_.loss);
  launcher_.run(perceptile_loss_args{dims, as_input(batch.scores), batch.labels,
                                     static_cast<float*>(losses_.get()), layers_[last].delta,
                                     recipe_.label_smoothing, 1.0F / static_cast<float>(batch.rows)});

  const auto step = reference::step_constants<float>(recipe_.optimizer, rate, number);
  for (int layer = last; layer >= 0; --layer) {
    if (layer > 0) backward(layer, masters.parameters, batch);
    update(layer, masters.parameters, batch, step);
  }
  if (moments_ == 0 || launcher_.rehearsing()) return;
  machine_->optimize(step, moments_, gradient(), masters.parameters, masters.moments,
                     static_cast<std::int64_t>(net_.parameter_count()));
}

void Step::prepare(Masters masters, std::int64_t samples) {
  const std::int64_t batch = recipe_.batch;
  launcher_.rehearse([&] {
    if (samples >= batch) train(masters, {batch, {}, nullptr, {}}, 0, 1);
    if (samples % batch != 0) train(masters, {samples % batch, {}, nullptr, {}}, 0, 1);
  });
}

}  // namespace perceptile::abi
