#pragma once

#include <cstddef>
#include <span>

#include "perceptile/dataset.hpp"

namespace perceptile {

/// The images or rows that the pixels make, whatever the labels. Throws an Error if they are not whole ones.
std::size_t whole_samples(const Split& split);

/// The samples at `indices`, in that order.
Split subset(const Split& split, std::span<const std::size_t> indices);
/// Up to `count` samples from `first` on.
Split subset(const Split& split, std::size_t first, std::size_t count);

}  // namespace perceptile
