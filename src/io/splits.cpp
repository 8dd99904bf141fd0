#include "io/splits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <utility>

#include "io/ink_levels.hpp"
#include "io/label_file.hpp"
#include "io/npy.hpp"
#include "io/table/samples.hpp"
#include "io/table/shape.hpp"
#include "model/array.hpp"
#include "model/array_samples.hpp"
#include "model/sniff.hpp"
#include "perceptile/error.hpp"
#include "util/files.hpp"

namespace perceptile {
namespace {

/// Whether an array of two axes that is given to a model of pictures is one picture, and not rows of them.
bool is_one_picture(const ArrayShape& shape, const Reading& reading) {
  const auto [height, width] = std::pair(shape[0], shape[1]);
  if (const std::optional<PictureSize> told = parse_picture_size(reading.options->shape))
    return std::cmp_equal(told->height, height) && std::cmp_equal(told->width, width);
  if (std::min(height, width) < 8 || std::max(height, width) > 2 * std::min(height, width)) return false;
  if (width < 64) return height == width || !is_picture_area(width, reading);
  const bool may_be_rows = is_picture_area(width, reading) || is_picture_area(width - 1, reading);
  if (may_be_rows && height == width) {
    throw Error(
        fmt::format("it may be one picture or {} flattened ones: give the size of one with --shape", height));
  }
  return !may_be_rows;
}

/// With an axis for the count, which one sample for a model may lack, and with flattened images as rows.
ArrayShape shape_of_samples(const Array& array, const Reading& reading) {
  ArrayShape shape = sample_shape(array);
  if (shape != array.shape()) return shape;
  if (reading.labels_wanted || !reading.schema) return shape;
  if (shape.size() == 3 && shape[2] == 1 && shape[0] == shape[1]) shape.pop_back();
  if (shape.size() == 1 || (shape.size() == 2 && !reading.schema->table && is_one_picture(shape, reading))) {
    reading.note("read as one sample");
    shape.insert(shape.begin(), 1);
  }
  return shape;
}

Samples array_samples(const Array& array, Reading reading) {
  const ArrayShape shape = shape_of_samples(array, reading);
  check_samples(shape[0]);
  const LoadOptions& options = *reading.options;

  const bool flat = shape.size() == 2;
  const bool features = options.shape == "features" || (reading.schema && reading.schema->table);
  // Rows of bytes that make squares are pictures, and need no detour through floats.
  const bool names_column =
      !options.label_column.empty() || (!options.group_column.empty() && options.groups.empty());
  const std::size_t side =
      flat && array.holds_bytes() && options.shape.empty() && !names_column ? square_side(shape[1]) : 0;
  if (features || (flat && side < 2)) {
    std::size_t columns = 1;
    for (const std::size_t extent : std::span(shape).subspan(1)) columns *= extent;
    check_columns(columns);
    // Arrays seldom hold their own labels, so a column that looks like labels is not enough.
    if (!reading.schema && !is_picture_area(columns - 1, reading)) reading.labels_elsewhere = true;
    return table_samples(Table(array, columns), reading);
  }

  const auto [height, width] = image_size(array, flat ? ArrayShape{shape[0], side, side} : shape);
  return {{height, width,
           array.holds_bytes() ? pixels_at_levels(array.values<std::uint8_t>(), options.range)
                               : pixels_at_levels(array.values<float>(), options.range),
           std::vector<std::int32_t>(shape[0], -1)}};
}

}  // namespace

Samples read_samples(Content content, Reading reading) {
  reading.file = content.name();
  return naming(content.name(), [&] {
    if (!is_plain_text(content.head(sniff_length))) return array_samples(read_array(content), reading);
    return table_samples(Table(content, reading, Table::Holds::samples), reading);
  });
}

void read_labels(Content content, const LoadOptions& options, Samples& samples,
                 const std::optional<Schema>& schema) {
  // The other options, and the rest of the schema, describe the file of samples.
  const LoadOptions label_options{.note = options.note, .task = options.task};
  Reading reading{&label_options, content.name()};
  if (schema)
    reading.schema = {
        .task = schema->task, .class_names = schema->class_names, .target_names = schema->target_names};
  naming(content.name(), [&] { read_label_file(content, reading, samples); });
}

Samples read_pair(Content samples, Content labels, Reading reading) {
  reading.labels_elsewhere = true;
  Samples read = read_samples(std::move(samples), reading);
  read_labels(std::move(labels), *reading.options, read, reading.schema);
  return read;
}

}  // namespace perceptile
