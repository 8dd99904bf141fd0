#include "data/splits.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <span>
#include <utility>

#include "data/idx.hpp"
#include "data/pixels.hpp"
#include "model/files.hpp"
#include "perceptile/error.hpp"

namespace perceptile {
namespace {

constexpr std::size_t longest_side = 16384;

std::pair<std::size_t, std::size_t> image_size(const IdxArray& array) {
  const std::vector<std::size_t>& shape = array.shape();
  if (shape.size() == 3 || (shape.size() == 4 && shape[3] == 1)) return {shape[1], shape[2]};
  if (shape.size() == 4 && shape[1] == 1) return {shape[2], shape[3]};
  if (shape.size() == 2) {
    const auto side = static_cast<std::size_t>(std::sqrt(shape[1]));
    if (side > 1 && side * side == shape[1]) return {side, side};
  }
  throw Error("it holds " + array.shape_text() + " values, not grey images (count x height x width)" +
              (shape.size() <= 2 ? ": is it the label file?" : ""));
}

bool is_one_hot(std::span<const double> row) {
  return row.size() > 1 && std::ranges::count(row, 1) == 1 &&
         std::ranges::count(row, 0) == std::ssize(row) - 1;
}

/// Column 0 is the class, as in QMNIST, unless every row is one-hot.
std::vector<std::int32_t> labels_in(std::span<const double> table, std::size_t rows) {
  const std::size_t columns = table.size() / rows;
  const auto row = [&](std::size_t index) { return table.subspan(index * columns, columns); };
  bool one_hot = true;
  for (std::size_t index = 0; one_hot && index < rows; ++index) one_hot = is_one_hot(row(index));

  std::vector<std::int32_t> labels(rows);
  for (std::size_t index = 0; index < rows; ++index) {
    const std::span<const double> cells = row(index);
    const double label =
        one_hot ? static_cast<double>(std::ranges::find(cells, 1) - cells.begin()) : cells[0];
    if (label != std::floor(label) || std::abs(label) > std::numeric_limits<std::int32_t>::max()) {
      throw Error("the label of image " + std::to_string(index) + " is not a whole number of 32 bits");
    }
    labels[index] = static_cast<std::int32_t>(label);
  }
  return labels;
}

}  // namespace

Split read_images(Content content) {
  return naming(content.name(), [&] {
    const IdxArray array(content);
    const auto [height, width] = image_size(array);
    if (array.shape()[0] == 0 || height == 0 || width == 0) {
      throw Error("it holds no images: its shape is " + array.shape_text());
    }
    if (std::max(height, width) > longest_side) {
      throw Error("its shape is " + array.shape_text() + ", and the limit for an image's side is " +
                  std::to_string(longest_side));
    }
    return Split{
        static_cast<int>(height),
        static_cast<int>(width),
        array.holds_bytes() ? to_pixels(array.values<std::uint8_t>()) : to_pixels(array.values<float>()),
        {}};
  });
}

void read_labels(Content content, Split& split) {
  const std::size_t pixels = std::visit([](const auto& values) { return values.size(); }, split.pixels);
  const std::size_t images = pixels / split.height / split.width;
  split.labels = naming(content.name(), [&] {
    const IdxArray array(content);
    const std::vector<std::size_t>& shape = array.shape();
    if (shape.size() > 2 || shape.back() == 0) {
      throw Error("it holds " + array.shape_text() + " values, not labels" +
                  (shape.size() > 2 ? ": is it the image file?" : ""));
    }
    if (shape[0] != images) {
      throw Error("mismatched files: it holds " + std::to_string(shape[0]) + " labels, but there are " +
                  std::to_string(images) + " images");
    }
    return labels_in(array.values<double>(), images);
  });
}

Split read_split(Content images, Content labels) {
  Split split = read_images(std::move(images));
  read_labels(std::move(labels), split);
  return split;
}

Dataset make_dataset(std::string name, Split train, std::optional<Split> test) {
  const std::set<std::int32_t> distinct(train.labels.begin(), train.labels.end());
  const std::vector<std::int32_t> classes(distinct.begin(), distinct.end());
  const auto to_indices = [&](Split& split) {
    for (std::int32_t& label : split.labels) {
      const auto found = std::ranges::lower_bound(classes, label);
      if (found == classes.end() || *found != label) {
        throw Error(name + ": mismatched splits: the test label " + std::to_string(label) +
                    " is not among the training labels");
      }
      label = static_cast<std::int32_t>(found - classes.begin());
    }
  };
  to_indices(train);
  if (test) to_indices(*test);

  Dataset data{std::move(name), {}, std::move(train), std::move(test)};
  for (const std::int32_t label : classes) data.class_names.push_back(std::to_string(label));
  return data;
}

}  // namespace perceptile
