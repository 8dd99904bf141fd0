#include "engine/cuda/tensor_net.hpp"

#include <algorithm>
#include <array>

namespace perceptile::cuda {

template <typename T>
TensorNet<T>::TensorNet(const Context& context, bool stores_slopes, Storage storage)
    : context_(context),
      stores_slopes_(stores_slopes),
      storage_(storage),
      layers_(context.network.layers()),
      packed_words_(layers_.size()) {
  const Network& net = context.network;
  for (int index = 0; index < layers(); ++index) {
    Layer& layer = layers_[index];
    const int rows = padded(net.outputs(index));
    const int cols = padded(net.inputs(index));
    const std::int64_t pitch = pitch_for(net.inputs(index));
    if (rows * pitch > INT32_MAX) throw Error("a layer of over 2^31 weights needs the step engine");
    layer.rounded = {rows, cols, pitch, context.stream};
    layer.bias = {static_cast<std::size_t>(rows), context.stream};
    if (storage == Storage::packed) {
      packed_words_[index] = {packed(index).state.words(rows), context.stream};
      continue;
    }
    for (int array = 0; array <= context.moment_count(); ++array)
      layer.state[array] = {rows, cols, pitch, context.stream};
  }
}

template <typename T>
float* TensorNet<T>::flat_array(FlatWeights weights, int array) const {
  return array == 0 ? weights.parameters : weights.moments + (array - 1) * context_.network.parameter_count();
}

template <typename T>
elementwise::PackedLayer TensorNet<T>::packed(int index) const {
  if constexpr (std::is_same_v<T, __nv_bfloat16>) {
    const Layer& layer = layers_[index];
    const Global<T> operands = layer.rounded.all();
    return {operands,
            {packed_words_[index].data(), operands.cols + 1, context_.moment_count()},
            layer.bias.data()};
  }
  throw Error("only a net in bf16 can be packed");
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
      const Global<const float> from{flat + net.weight_offset(index), net.outputs(index), net.inputs(index),
                                     net.inputs(index)};
      const float* bias = flat + net.bias_offset(index);
      if (storage_ == Storage::packed) {
        elementwise::pack_layer(from, bias, packed(index), array, context_.stream);
      } else {
        elementwise::pad_layer<T>(from, bias, layer.state[array].all(),
                                  array == 0 ? layer.rounded.all() : Global<T>{}, layer.bias.data(),
                                  context_.stream);
      }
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
      if (storage_ == Storage::packed) {
        elementwise::unpack_layer(packed(index), array, {flat + net.weight_offset(index), rows, cols, cols},
                                  flat + net.bias_offset(index), context_.stream);
        continue;
      }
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
fused::OutputLayer<T> TensorNet<T>::output_layer(Targets targets) const {
  const int last = layers() - 1;
  const Layer& below = layers_[last - 1];
  return {.inputs = below.output.top(inputs_.rows),
          .slopes = below.slope.top(inputs_.rows),
          .weights = layers_[last].rounded.all(),
          .bias = layers_[last].bias.data(),
          .loss = context_.loss(),
          .targets = targets,
          .delta_scale = delta_scale,
          .scores = scores_,
          .delta = delta(last),
          .delta_below = delta(last - 1)};
}

template <typename T>
void TensorNet<T>::update(const reference::StepState* step, gemm::Gate gate) const {
  const auto launch_all = [&](auto epilogue_of) {
    std::vector<gemm::Product<decltype(epilogue_of(0))>> products;
    products.reserve(layers());
    // The first layer comes last, which leaves its weights in L2 for the next step.
    for (int index = layers() - 1; index >= 0; --index)
      products.push_back(
          {.a = delta(index), .b = input(index), .epilogue = epilogue_of(index), .gate = gate});
    launch(products);
  };
  if constexpr (std::is_same_v<T, __nv_bfloat16>) {
    if (storage_ == Storage::packed) {
      return reference::with_moments(context_.moment_count(), [&](auto moments) {
        launch_all([&](int index) {
          const auto [operands, state, bias] = packed(index);
          return gemm::PackedUpdate<moments()>{{}, operands, state, operands.cols, bias, step};
        });
      });
    }
  }
  launch_all([&](int index) {
    const Layer& layer = layers_[index];
    return gemm::Update<T>{{},
                           context_.moment_count(),
                           {layer.state[0].data(), layer.state[1].data(), layer.state[2].data()},
                           layer.rounded.data(),
                           static_cast<std::uint32_t>(layer.rounded.all().pitch),
                           layer.rounded.all().cols,
                           layer.bias.data(),
                           step};
  });
}

template class TensorNet<__half>;
template class TensorNet<__nv_bfloat16>;

}  // namespace perceptile::cuda
