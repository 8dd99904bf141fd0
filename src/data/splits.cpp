#include "data/splits.hpp"

#include <algorithm>
#include <limits>
#include <span>
#include <utility>

#include "data/array.hpp"
#include "data/limits.hpp"
#include "data/pixels.hpp"
#include "data/table/label_column.hpp"
#include "data/table/rows.hpp"
#include "data/table/samples.hpp"
#include "data/table/shape.hpp"
#include "model/files.hpp"
#include "model/sniff.hpp"
#include "model/text.hpp"
#include "perceptile/error.hpp"

namespace perceptile {
namespace {

/// Of an array with an axis for the height and one for the width.
std::pair<std::size_t, std::size_t> image_size(const Array& array) {
  const std::vector<std::size_t>& shape = array.shape();
  if (shape.size() == 3 || (shape.size() == 4 && shape[3] == 1)) return {shape[1], shape[2]};
  if (shape.size() == 4 && shape[1] == 1) return {shape[2], shape[3]};
  throw Error("it holds " + array.shape_text() + " values, not grey images (count x height x width)" +
              (shape.size() == 1 ? ": is it the label file?" : ""));
}

Samples array_samples(const Array& array, Reading reading) {
  const std::vector<std::size_t>& shape = array.shape();
  const LoadOptions& options = *reading.options;
  if (std::ranges::count(shape, 0) > 0) throw Error("it holds no images: its shape is " + array.shape_text());
  if (shape[0] > limits::samples)
    throw Error(concat("it holds ", shape[0], " samples, and the limit is ", limits::samples));

  const bool flat = shape.size() == 2;
  const bool features = options.shape == "features" || (reading.precedent && reading.precedent->table);
  // Rows of bytes that make squares are pictures, and need no detour through floats.
  const std::size_t side =
      flat && array.holds_bytes() && options.shape.empty() && options.label_column.empty()
          ? square_side(shape[1])
          : 0;
  if (features || (flat && side < 2)) {
    std::size_t columns = 1;
    for (const std::size_t extent : std::span(shape).subspan(1)) columns *= extent;
    check_columns(columns);
    // Arrays seldom hold their own labels, so a column that looks like labels is not enough.
    if (!reading.precedent && !is_picture_area(columns - 1, reading)) reading.labels_elsewhere = true;
    return table_samples(Table(array.values<float>(), columns), reading);
  }

  const auto [height, width] = flat ? std::pair(side, side) : image_size(array);
  if (std::max(height, width) > limits::side) {
    throw Error(
        concat("its shape is ", array.shape_text(), ", and the limit for an image's side is ", limits::side));
  }
  return {{static_cast<int>(height), static_cast<int>(width),
           array.holds_bytes() ? to_pixels(array.values<std::uint8_t>(), options.range)
                               : to_pixels(array.values<float>(), options.range),
           std::vector<std::int32_t>(shape[0], -1)}};
}

void check_label_count(std::size_t labels, std::size_t samples) {
  if (labels == samples) return;
  throw Error(concat("mismatched files: it holds ", labels, " labels, but there are ", samples, " images"));
}

/// Column 0 is the class, as in QMNIST, unless every row is one-hot.
Labels array_labels(const Array& array, std::size_t samples) {
  const std::vector<std::size_t>& shape = array.shape();
  if (shape.size() > 2 || shape.back() == 0) {
    throw Error("it holds " + array.shape_text() + " values, not labels" +
                (shape.size() > 2 ? ": is it the image file?" : ""));
  }
  check_label_count(shape[0], samples);
  const std::size_t columns = shape.size() == 2 ? shape[1] : 1;
  Labels labels;
  if (array.holds_text()) {
    const std::vector<std::string> names = array.values<std::string>();
    for (std::size_t row = 0; row < samples; ++row) labels.add(names[row * columns]);
    return labels;
  }
  const std::vector<double> cells = array.values<double>();
  if (std::optional<Labels> hot = one_hot_labels(std::span(cells), columns)) return std::move(*hot);
  for (std::size_t row = 0; row < samples; ++row) {
    if (!labels.add(cells[row * columns], std::numeric_limits<std::int32_t>::max())) {
      throw Error(concat("the label of image ", row, " is not a whole number of 32 bits"));
    }
  }
  return labels;
}

}  // namespace

Samples read_samples(Content content, Reading reading) {
  reading.file = content.name();
  return naming(content.name(), [&] {
    if (!is_plain_text(content.head(sniff_length))) return array_samples(Array(content), reading);
    return table_samples(Table(content, reading, Table::Holds::samples), reading);
  });
}

void read_labels(Content content, const LoadOptions& options, Samples& samples) {
  const LoadOptions own{.note = options.note};  // the others describe the file of samples
  const Reading reading{&own, content.name()};
  const std::size_t count = samples.split.count();
  samples.labels = naming(content.name(), [&] {
    if (!is_plain_text(content.head(sniff_length))) return array_labels(Array(content), count);
    Labels labels = label_file_labels(Table(content, reading, Table::Holds::labels), count, reading);
    check_label_count(labels.count(), count);
    return labels;
  });
}

Samples read_pair(Content samples, Content labels, Reading reading) {
  reading.labels_elsewhere = true;
  Samples read = read_samples(std::move(samples), reading);
  read_labels(std::move(labels), *reading.options, read);
  return read;
}

}  // namespace perceptile
