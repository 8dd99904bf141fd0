#include "model/array_samples.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <map>

#include "model/limits.hpp"
#include "perceptile/error.hpp"

namespace perceptile {
namespace {

/// Cold and hot, if the cells are meant to be one-hot: within [-1, 1], or nearly all of two values.
std::optional<std::pair<float, float>> one_hot_levels(std::span<const float> cells) {
  constexpr std::size_t enough_cells = 1 << 16;
  if (!std::ranges::all_of(cells, [](float cell) { return std::isfinite(cell); })) return std::nullopt;
  const auto [low, high] = std::ranges::minmax(cells);
  if (low >= -1 && high <= 1) return std::pair(low, high);

  cells = cells.first(std::min(cells.size(), enough_cells));
  std::map<float, std::size_t> count_of;
  for (const float cell : cells) ++count_of[cell];
  if (count_of.size() < 2) return std::nullopt;
  std::vector<std::pair<float, std::size_t>> common(count_of.begin(), count_of.end());
  std::ranges::sort(common, std::greater(), [](const auto& entry) { return entry.second; });
  if (10 * (common[0].second + common[1].second) <= 9 * cells.size()) return std::nullopt;
  return std::minmax(common[0].first, common[1].first);
}

}  // namespace

std::size_t square_side(std::size_t area) {
  const auto side = static_cast<std::size_t>(std::sqrt(area));
  return side * side == area ? side : 0;
}

void check_samples(std::size_t count) {
  if (count > limits::samples)
    throw Error(fmt::format("it holds {} samples, and the limit is {}", count, limits::samples));
}

void check_columns(std::size_t count) {
  if (count > limits::columns)
    throw Error(fmt::format("a row has more than {} columns, which is the limit", limits::columns));
}

void check_classes(std::size_t count) {
  if (count > limits::classes) {
    throw Error(
        fmt::format("it has more than {} different labels, which is the limit for classes", limits::classes));
  }
}

ArrayShape sample_shape(const Array& array) {
  const ArrayShape& shape = array.shape();
  if (std::ranges::count(shape, 0) > 0)
    throw Error(fmt::format("it holds no images: its shape is {}", array.shape_text()));
  if (shape.size() == 3 && std::min(shape[1], shape[2]) == 1 && square_side(shape[1] * shape[2]) >= 8)
    return {shape[0], shape[1] * shape[2]};
  return shape;
}

std::pair<int, int> image_size(const Array& array, const ArrayShape& shape) {
  const bool channel_last = shape.size() == 3 || (shape.size() == 4 && shape[3] == 1);
  if (!channel_last && (shape.size() != 4 || shape[1] != 1)) {
    throw Error(fmt::format("it holds {} values, not grey images (count x height x width){}",
                            array.shape_text(), shape.size() == 1 ? ": is it the label file?" : ""));
  }
  const std::size_t height = shape[channel_last ? 1 : 2];
  const std::size_t width = shape[channel_last ? 2 : 3];
  if (std::max(height, width) > limits::side) {
    throw Error(fmt::format("its shape is {}, and the limit for an image's side is {}", array.shape_text(),
                            limits::side));
  }
  return {static_cast<int>(height), static_cast<int>(width)};
}

void check_label_count(std::size_t labels, std::size_t samples) {
  if (labels == samples) return;
  throw Error(fmt::format("mismatched files: it holds {} labels, but there are {} samples", labels, samples));
}

std::size_t label_columns(const Array& array, std::size_t samples) {
  const ArrayShape& shape = array.shape();
  const std::size_t columns = shape.size() == 2 ? shape[1] : 1;
  if (shape.size() > 2 || shape.back() == 0 || (array.holds_text() && columns > 1)) {
    throw Error(fmt::format("it holds {} values, not labels{}", array.shape_text(),
                            shape.size() > 2 ? ": is it the image file?" : ""));
  }
  check_label_count(shape[0], samples);
  check_columns(columns);
  return columns;
}

std::optional<std::vector<std::int32_t>> one_hot_classes(std::span<const float> cells, std::size_t columns) {
  const auto levels = one_hot_levels(cells);
  if (!levels) return std::nullopt;
  const auto [cold, hot] = *levels;
  std::vector<std::int32_t> classes;
  for (std::size_t first = 0; first < cells.size(); first += columns) {
    const std::span<const float> row = cells.subspan(first, columns);
    if (std::ranges::count(row, hot) != 1 || std::ranges::count(row, cold) != std::ssize(row) - 1) {
      throw Error(
          fmt::format("its {} columns look one-hot, but row {} does not mark exactly one class; give one "
                      "label for each sample",
                      columns, classes.size() + 1));
    }
    classes.push_back(static_cast<std::int32_t>(std::ranges::find(row, hot) - row.begin()));
  }
  return classes;
}

std::vector<std::int32_t> first_column_labels(std::span<const double> cells, std::size_t columns) {
  std::vector<std::int32_t> labels;
  for (std::size_t first = 0; first < cells.size(); first += columns) {
    const double label = cells[first];
    if (label != std::floor(label) || std::abs(label) > std::numeric_limits<std::int32_t>::max())
      throw Error(fmt::format("the label of image {} is not a whole number of 32 bits", labels.size()));
    labels.push_back(static_cast<std::int32_t>(label));
  }
  return labels;
}

}  // namespace perceptile
