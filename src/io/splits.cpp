#include "io/splits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "io/ink_levels.hpp"
#include "io/label_file.hpp"
#include "io/npy.hpp"
#include "io/pictures/transparency.hpp"
#include "io/table/samples.hpp"
#include "io/table/shape.hpp"
#include "model/array.hpp"
#include "model/array_samples.hpp"
#include "model/pixels.hpp"
#include "model/sniff.hpp"
#include "perceptile/error.hpp"
#include "util/files.hpp"

namespace perceptile {
namespace {

bool is_for_prediction(const Reading& reading) { return !reading.labels_wanted && reading.schema; }

/// Whether two axes that are given to a model of pictures are one picture, and not rows of them.
bool is_one_picture(std::size_t height, std::size_t width, const Reading& reading) {
  if (!is_for_prediction(reading) || expects_features(reading)) return false;
  const std::optional<PictureSize> size = expected_size(reading);
  if (size && std::cmp_equal(size->height, height) && std::cmp_equal(size->width, width)) return true;
  if (!reading.options->shape.empty()) return false;
  if (std::min(height, width) < 8 || std::max(height, width) > 2 * std::min(height, width)) return false;
  if (width < 64) return height == width || !is_picture_area(width, reading);
  const bool may_be_rows = is_picture_area(width, reading) || is_picture_area(width - 1, reading);
  if (may_be_rows && height == width) {
    throw Error(
        fmt::format("it may be one picture or {} flattened ones: give the size of one with --shape", height));
  }
  return !may_be_rows;
}

/// MATLAB and SVHN put the count last. Read in NumPy's order, such an array would give slices for pictures.
void check_count_is_first(const Array& array, const ArrayShape& shape, const Reading& reading) {
  const std::optional<PictureSize> size = expected_size(reading);
  const auto is_expected = [&](std::size_t first) {
    if (shape.size() == 2) return size && size->area() == shape[first];
    return size && std::cmp_equal(size->height, shape[first]) &&
           std::cmp_equal(size->width, shape[first + 1]);
  };
  const bool square = shape.size() > 2 && shape[0] == shape[1] && shape[0] >= 8 && shape[1] != shape[2] &&
                      (size || shape[2] > 2 * shape[1]);
  const bool fits =
      is_expected(1) ||
      (shape.size() == 2 && (!is_for_prediction(reading) || (size && size->area() + 1 == shape[1])));
  if (fits || (!is_expected(0) && !square)) return;
  throw Error(
      fmt::format("its shape is {}, so its pictures seem to be counted by the last axis: save it after "
                  "numpy.moveaxis(array, -1, 0), or give their size with --shape",
                  array.shape_text()));
}

/// With an axis for the count, which one sample for a model may lack, and with flattened images as rows.
ArrayShape shape_of_samples(const Array& array, const Reading& reading) {
  ArrayShape shape = sample_shape(array);
  if (shape != array.shape()) return shape;
  const bool pictures = !expects_features(reading);
  const bool has_channels =
      pictures && shape.size() == 3 && (shape[2] == 1 || shape[2] == 3 || shape[2] == 4) &&
      std::min(shape[0], shape[1]) >= 8 &&
      expected_size(reading).value_or(PictureSize{}).width != static_cast<int>(shape[2]);
  if (is_for_prediction(reading) && (shape.size() == 1 || has_channels ||
                                     (shape.size() == 2 && is_one_picture(shape[0], shape[1], reading)))) {
    reading.note("read as one sample");
    shape.insert(shape.begin(), 1);
  }
  if (pictures && shape == array.shape() && shape.size() > 1) check_count_is_first(array, shape, reading);
  return shape;
}

/// Bytes that were cast to int8 keep their background at 0, or at -1 for white. Shifted ones have it at -128.
std::vector<float> unsigned_values(const Array& array, const Reading& reading) {
  std::vector<float> values = array.values<float>();
  if (array.header().kind != 'i' || array.header().size != 1 || reading.options->range) return values;
  const auto [low, high] = std::ranges::minmax(values);
  const auto is_common = [&](float level) {
    return 4 * std::ranges::count(values, level) > std::ssize(values);
  };
  if (low >= 0 || (low == -1 && high == 1)) return values;
  const bool shifted = is_common(-128) || is_common(127);
  if (shifted == (is_common(0) || is_common(-1))) {
    throw Error(
        "its pixels look like uint8 stored as int8: save it after astype('uint8'), or use --range -128:127");
  }
  for (float& value : values) value += shifted ? 128.0F : value < 0 ? 256.0F : 0.0F;
  reading.note("its pixels are uint8 stored as int8, and were read as unsigned");
  return values;
}

/// RGB or RGBA pictures, made grey as a picture file is.
void set_colour_pictures(Samples& samples, PictureSize size, int channels, std::vector<float> values,
                         const Reading& reading) {
  if (channels == 3) {
    for (std::size_t i = 0; i < values.size() / 3; ++i)
      values[i] = (77 * values[3 * i] + 150 * values[3 * i + 1] + 29 * values[3 * i + 2]) / 256;
    values.resize(values.size() / 3);
    return set_pictures(samples, size, std::move(values), reading);
  }
  const Split::Pixels pixels = to_pixels(std::move(values));
  const auto* bytes = std::get_if<std::vector<std::uint8_t>>(&pixels);
  if (bytes == nullptr)
    throw Error("its colour axis has an alpha channel, but its values are not a byte's levels");
  std::vector<float> rgb;
  for (auto first = bytes->begin(); first != bytes->end(); first += 4 * size.area()) {
    const Picture picture = opaque({size.height, size.width, 4, {first, first + 4 * size.area()}});
    rgb.insert(rgb.end(), picture.pixels.begin(), picture.pixels.end());
  }
  set_colour_pictures(samples, size, 3, std::move(rgb), reading);
}

/// From PyTorch's order, in which each picture is three planes of `area` values.
void interleave_colours(std::vector<float>& values, std::size_t area) {
  for (std::span<float> rest(values); !rest.empty(); rest = rest.subspan(3 * area)) {
    const std::vector<float> planes(rest.data(), rest.data() + 3 * area);
    for (std::size_t at = 0; at < planes.size(); ++at) rest[at] = planes[at % 3 * area + at / 3];
  }
}

Samples array_samples(const Array& array, Reading reading) {
  ArrayShape shape = shape_of_samples(array, reading);
  check_samples(shape[0]);
  const LoadOptions& options = *reading.options;

  // Rows of bytes that make pictures need no detour through floats.
  const bool names_column = !options.label_column.empty() || !options.ignore.empty() ||
                            (!options.group_column.empty() && options.groups.empty());
  if (shape.size() == 2 && array.header().size == 1 && !names_column && is_picture_area(shape[1], reading)) {
    const std::optional<PictureSize> size = expected_size(reading);
    const std::size_t height = size && size->area() == shape[1] ? size->height : square_side(shape[1]);
    shape = {shape[0], height, shape[1] / height};
  }
  std::size_t columns = 1;
  for (const std::size_t extent : std::span(shape).subspan(1)) columns *= extent;
  // Pictures that do not fit a model of features stay pictures, so that its refusal can say so.
  const bool may_fit = reading.model == nullptr || is_for_prediction(reading) ||
                       options.shape == "features" || reading.model->features().size() == columns;
  if (shape.size() == 2 || (expects_features(reading) && may_fit)) {
    check_columns(columns);
    // Arrays seldom hold their own labels, so a column that looks like labels is not enough.
    if (!reading.schema && !is_picture_area(columns - 1, reading)) reading.labels_elsewhere = true;
    return table_samples(Table(array, columns), reading);
  }

  const bool planes = shape.size() == 4 && shape[1] == 3 && std::min(shape[2], shape[3]) > 4;
  if (planes) shape = {shape[0], shape[2], shape[3], 3};
  const bool colour = shape.size() == 4 && shape[1] != 1 && (shape[3] == 3 || shape[3] == 4);
  const auto channels = static_cast<int>(colour ? std::exchange(shape[3], 1) : 1);
  const auto [height, width] = image_size(array, shape);
  Samples samples;
  if (colour) {
    reading.note(fmt::format("took its {} axis as the colour axis, and made the pictures grey",
                             planes ? "second" : "last"));
    std::vector<float> values = unsigned_values(array, reading);
    if (planes) interleave_colours(values, shape[1] * shape[2]);
    set_colour_pictures(samples, {height, width}, channels, std::move(values), reading);
    samples.format.picture_files = array.shape().size() == 3;
  } else if (array.holds_bytes()) {
    set_pictures(samples, {height, width}, array.values<std::uint8_t>(), reading);
  } else {
    set_pictures(samples, {height, width}, unsigned_values(array, reading), reading);
  }
  return samples;
}

Samples text_samples(Table table, const Reading& reading) {
  const std::span<const float> cells = table.cells();
  const auto is_number = [](float cell) { return std::isfinite(cell); };
  if (!is_for_prediction(reading) || expects_features(reading) || !std::ranges::all_of(cells, is_number) ||
      !is_one_picture(table.rows(), table.columns().size(), reading))
    return table_samples(std::move(table), reading);
  reading.note("read as one sample");
  Samples samples;
  set_pictures(samples, {static_cast<int>(table.rows()), static_cast<int>(table.columns().size())},
               std::vector(cells.begin(), cells.end()), reading);
  samples.format.picture_files = true;
  return samples;
}

}  // namespace

Samples read_samples(Content content, Reading reading) {
  reading.file = content.name();
  return naming(content.name(), [&] {
    if (!is_plain_text(content.head(sniff_length))) return array_samples(read_array(content), reading);
    return text_samples(Table(content, reading, Table::Holds::samples), reading);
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
