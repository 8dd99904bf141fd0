#pragma once

#include "perceptile/dataset.hpp"
#include "testbed/operation/values.hpp"

namespace perceptile::testbed {

/// Trains a small net on the CPU, and returns its first layer's inputs, weights, sums and deltas.
Snapshot take_snapshot(const Dataset& data);

/// `count` images from `first` on, starting over at the end.
Split slice_of(const Split& split, std::size_t first, std::size_t count);

}  // namespace perceptile::testbed
