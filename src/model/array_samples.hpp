// From an array of any format to images or labels.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "model/array.hpp"
#include "perceptile/dataset.hpp"

namespace perceptile {

using ArrayShape = std::vector<std::size_t>;

/// The side of a square of that area, or 0 if there is none.
std::size_t square_side(std::size_t area);

/// These throw an Error above the limit.
void check_samples(std::size_t count);
void check_columns(std::size_t count);
void check_classes(std::size_t count);

/// The array's shape, but with two axes if it holds flattened square images. Throws an Error if it is empty.
ArrayShape sample_shape(const Array& array);
/// The height and the width in `shape`. Throws an Error unless it is that of grey images.
std::pair<int, int> image_size(const Array& array, const ArrayShape& shape);

/// Throws an Error unless there is a label for each sample.
void check_label_count(std::size_t labels, std::size_t samples);
/// Throws an Error unless the array has a row of labels for each sample.
std::size_t label_columns(const Array& array, std::size_t samples);
/// The hot column of each row, or nothing if the cells are not meant to be one-hot.
std::optional<std::vector<std::int32_t>> one_hot_classes(std::span<const float> cells, std::size_t columns);
/// Throws an Error unless they are whole numbers.
std::vector<std::int32_t> first_column_labels(std::span<const double> cells, std::size_t columns);

}  // namespace perceptile
