#include "engine/cuda/tensor_net.hpp"

#include <algorithm>
#include <array>

namespace perceptile::cuda {

template <typename T>
TensorNet<T>::TensorNet(const Context& context, bool stores_slopes)
    : context_(context), stores_slopes_(stores_slopes), layers_(context.network.layers()) {
  const Network& net = context.network;
  for (int index = 0; index < layers(); ++index) {
    Layer& layer = layers_[index];
    const int rows = padded(net.outputs(index));
    const int cols = padded(net.inputs(index));
    const std::int64_t pitch = pitch_for(net.inputs(index));
    if (rows * pitch > INT32_MAX) throw Error("a layer of over 2^31 weights needs the step engine");
    for (int array = 0; array <= context.moment_count(); ++array)
      layer.state[array] = {rows, cols, pitch, context.stream};
    layer.rounded = {rows, cols, pitch, context.stream};
    layer.bias = {static_cast<std::size_t>(rows), context.stream};
  }
}

template <typename T>
float* TensorNet<T>::flat_array(FlatWeights weights, int array) const {
  return array == 0 ? weights.parameters : weights.moments + (array - 1) * context_.network.parameter_count();
}

template <typename T>
void TensorNet<T>::reserve(int rows) {
  if (rows <= capacity_) return;
  const Stream& stream = context_.stream;
  rows = std::max(rows, min_rows);
  capacity_ = 0;
  for (int index = 0; index < layers(); ++index) {
    Layer& layer = layers_[index];
    const int cols = padded(context_.network.outputs(index));
    layer.delta = {rows, cols, pitch_for(cols), stream};
    if (index + 1 == layers()) break;
    layer.output = {rows, cols, pitch_for(cols), stream};
    if (stores_slopes_) layer.slope = {rows, cols, pitch_for(cols), stream};
    elementwise::fill(Global<T>{layer.output.data() + cols, rows, 1, pitch_for(cols)}, 1, stream);
  }
  capacity_ = rows;
}

template <typename T>
void TensorNet<T>::load(FlatWeights weights) {
  const Network& net = context_.network;
  for (int index = 0; index < layers(); ++index) {
    const Layer& layer = layers_[index];
    for (int array = 0; array <= context_.moment_count(); ++array) {
      const float* flat = flat_array(weights, array);
      elementwise::pad_layer<T>(
          {flat + net.weight_offset(index), net.outputs(index), net.inputs(index), net.inputs(index)},
          flat + net.bias_offset(index), layer.state[array].all(),
          array == 0 ? layer.rounded.all() : Global<T>{}, layer.bias.data(), context_.stream);
    }
  }
}

template <typename T>
void TensorNet<T>::store(FlatWeights weights) {
  const Network& net = context_.network;
  for (int index = 0; index < layers(); ++index) {
    const int rows = net.outputs(index);
    const int cols = net.inputs(index);
    for (int array = 0; array <= context_.moment_count(); ++array) {
      float* flat = flat_array(weights, array);
      const Global<float> from = layers_[index].state[array].top(rows);
      const std::array transfers{
          reference::Transfer{view_of(from.with_cols(cols)),
                              on_device(flat + net.weight_offset(index), rows, cols)},
          reference::Transfer{view_of(Global<float>{from.at(0, from.cols), rows, 1, from.pitch}),
                              on_device(flat + net.bias_offset(index), rows)}};
      elementwise::transfer(transfers, nullptr, nullptr, context_.stream);
    }
  }
}

template <typename T>
void TensorNet<T>::bind(Global<const T> inputs, Global<float> scores) {
  inputs_ = inputs;
  scores_ = scores;
}

template <typename T>
Global<const T> TensorNet<T>::input(int layer) const {
  const Global<const T> values =
      layer == 0 ? inputs_ : Global<const T>(layers_[layer - 1].output.top(inputs_.rows));
  return values.with_cols(padded(values.cols) + 1);
}

template <typename T>
gemm::Product<gemm::Forward<T>> TensorNet<T>::forward(int layer) const {
  const Layer& matrices = layers_[layer];
  return {.a = input(layer).with_cols(matrices.rounded.all().cols),
          .b = matrices.rounded.all(),
          .epilogue = {{},
                       matrices.bias.data(),
                       context_.network.activation,
                       matrices.output.all(),
                       matrices.slope.all(),
                       layer + 1 == layers() ? scores_ : Global<float>{},
                       context_.network.outputs(layer)},
          .b_is_settled = layer > 0};
}

template <typename T>
gemm::Product<gemm::Backward<T>> TensorNet<T>::backward(int layer) const {
  return {.a = delta(layer),
          .b = layers_[layer].rounded.all(),
          .epilogue = {{}, layers_[layer - 1].slope.all(), delta(layer - 1)},
          .b_is_settled = true};
}

template <typename T>
std::vector<gemm::Product<gemm::Update<T>>> TensorNet<T>::updates(
    float gradient_scale, const reference::StepConstants<float>& step,
    const reference::StepState* on_device) const {
  std::vector<gemm::Product<gemm::Update<T>>> products;
  for (int index = 0; index < layers(); ++index) {
    const auto& [state, rounded, bias, output, slope, deltas] = layers_[index];
    products.push_back({delta(index),
                        input(index),
                        {{},
                         context_.moment_count(),
                         {state[0].data(), state[1].data(), state[2].data()},
                         rounded.data(),
                         static_cast<std::uint32_t>(rounded.all().pitch),
                         rounded.all().cols,
                         bias.data(),
                         gradient_scale,
                         step,
                         on_device}});
    if (on_device != nullptr) products.back().gate = {&on_device->open};
  }
  return products;
}

template class TensorNet<__half>;
template class TensorNet<__nv_bfloat16>;

}  // namespace perceptile::cuda
