#include "engine/cpu/layers.hpp"

#include <algorithm>

namespace perceptile::cpu {

Layers zero_layers(const Network& net) {
  Layers layers;
  layers.reserve(net.layers());
  for (int layer = 0; layer < net.layers(); ++layer) {
    layers.emplace_back(net.outputs(layer), Index{net.inputs(layer)} + 1);
  }
  return layers;
}

void read_flat(const Network& net, std::span<const float> flat, Layers& layers) {
  for (int layer = 0; layer < net.layers(); ++layer) {
    const Index inputs = net.inputs(layer);
    const float* weights = &flat[net.weight_offset(layer)];
    const float* biases = &flat[net.bias_offset(layer)];
    for (Index unit = 0; unit < net.outputs(layer); ++unit) {
      std::copy_n(weights + unit * inputs, inputs, layers[layer].row(unit));
      layers[layer].row(unit)[inputs] = biases[unit];
    }
  }
}

void append_flat(const Network& net, const Layers& layers, std::vector<float>& flat) {
  flat.reserve(flat.size() + net.parameter_count());
  for (const Matrix& layer : layers) {
    const Index inputs = layer.columns - 1;
    for (Index unit = 0; unit < layer.rows; ++unit)
      flat.insert(flat.end(), layer.row(unit), layer.row(unit) + inputs);
    for (Index unit = 0; unit < layer.rows; ++unit) flat.push_back(layer.row(unit)[inputs]);
  }
}

}  // namespace perceptile::cpu
