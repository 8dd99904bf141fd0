#pragma once

#include <span>
#include <vector>

#include "engine/cpu/matrix.hpp"
#include "perceptile/network.hpp"

namespace perceptile::cpu {

/// One value for each parameter of a net. A layer is [outputs, inputs + 1], with the biases as its last
/// column.
using Layers = std::vector<Matrix>;

Layers zero_layers(const Network& net);

/// Between `Layers` and the flat order that `Network` describes.
void read_flat(const Network& net, std::span<const float> flat, Layers& layers);
void append_flat(const Network& net, const Layers& layers, std::vector<float>& flat);

}  // namespace perceptile::cpu
