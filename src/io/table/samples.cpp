#include "io/table/samples.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "io/ink_levels.hpp"
#include "io/table/columns.hpp"
#include "io/table/features.hpp"
#include "io/table/group_column.hpp"
#include "io/table/label_values.hpp"
#include "io/table/roles.hpp"
#include "io/table/row_ids.hpp"
#include "io/table/shape.hpp"

namespace perceptile {
namespace {

std::vector<std::string> names_of(const Table& table, const Indices& columns) {
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const std::size_t column : columns) names.push_back(table.name(column));
  return names;
}

/// Keys stand near an end, and to try each pixel would take long.
std::vector<RowIds> key_columns(const Table& table) {
  constexpr std::size_t near = 16;
  std::vector<RowIds> keys;
  for (std::size_t column = 0; column < table.width() && !table.is_array(); ++column) {
    if ((column < near || column + near >= table.width()) && looks_like_key(table, column))
      keys.push_back(read_ids(table, column));
  }
  return keys;
}

/// Those of `columns` that are pixels if any are. Beside them, a writer's name or a weight is no feature.
Indices possible_pixels(const Table& table, const Indices& columns, const Reading& reading) {
  const Indices numeric = columns_where(columns, [&](std::size_t column) { return !table.is_text(column); });
  if (numeric.empty() || (reading.schema && reading.schema->table)) return {};
  Indices pixels = pixel_columns(names_of(table, numeric), reading);
  for (std::size_t& place : pixels) place = numeric[place];
  return pixels;
}

/// Makes pictures of `cells`, which are those of `columns`, if that is what they are.
bool read_pictures(const Table& table, const Indices& columns, std::vector<float>& cells,
                   const Reading& reading, Samples& samples) {
  const auto is_whole = [&](std::size_t column) {
    return table.columns()[column].gaps + table.columns()[column].words == 0;
  };
  std::vector<float> filled;  // a gap must not make features of pictures
  if (!std::ranges::all_of(columns, is_whole)) {
    filled = cells;
    std::ranges::replace_if(filled, [](float cell) { return std::isnan(cell); }, 0.0F);
  }
  const std::vector<std::string> names = names_of(table, columns);
  const std::optional<PictureSize> size = find_picture_size(filled.empty() ? cells : filled, names, reading);
  if (!size) return false;
  if (!filled.empty()) {
    const std::size_t at =
        std::ranges::find_if(cells, [](float cell) { return std::isnan(cell); }) - cells.begin();
    table.refuse_cell(at / columns.size(), columns[at % columns.size()], " for a pixel");
  }
  order_pixels(cells, names);
  set_pictures(samples, *size, std::move(cells), reading);
  return true;
}

/// Fills `samples.split`, and leaves in `columns` those that it took.
void read_inputs(Table& table, Indices& columns, const Reading& reading, Samples& samples) {
  const Indices pixels = possible_pixels(table, columns, reading);
  const std::size_t width = table.columns().size();
  std::vector<float> cells = table.take_cells();
  if (!pixels.empty() && pixels != columns) {
    std::vector<float> copy = cells;
    keep_columns(copy, width, pixels);
    if (read_pictures(table, pixels, copy, reading, samples)) {
      for (const std::size_t column : excluding(std::exchange(columns, pixels), pixels))
        reading.note(
            fmt::format("left out {}, which is no pixel; --shape features keeps it", table.place(column)));
      return;
    }
  }
  keep_columns(cells, width, columns);
  if (pixels != columns || !read_pictures(table, columns, cells, reading, samples))
    samples.split = feature_split(table, columns, std::move(cells), reading);
}

std::string summary(const Table& table, const Roles& roles, const Samples& samples, const Reading& reading) {
  const Split& split = samples.split;
  const auto categorical =
      std::ranges::count_if(split.columns, [](const Column& column) { return !column.categories.empty(); });
  std::string inputs = !split.is_table() ? fmt::format("pictures of {}x{}", split.height, split.width)
                       : categorical == 0
                           ? fmt::format("{} plain feature{}", split.width, split.width == 1 ? "" : "s")
                           : fmt::format("{} features, {} of them categorical", split.width, categorical);
  if (roles.labels.empty()) return inputs;
  const std::string place =
      roles.labels.size() == 1 ? table.place(roles.labels[0]) : "the columns " + list_of(table, roles.labels);
  if (!reading.labels_wanted && reading.labels_elsewhere)
    return fmt::format("{}, without {}; --label-column none keeps it", inputs, place);
  return fmt::format("{}, with {} in {}", inputs,
                     samples.target_names.empty() ? "labels" : "the targets of a regression", place);
}

}  // namespace

Samples table_samples(Table table, const Reading& reading) {
  Roles roles = find_roles(table, reading);
  Samples samples;
  if (roles.ids) samples.ids = read_ids(table, *roles.ids);
  if (reading.labels_elsewhere || (reading.groups_wanted && !reading.options->groups.empty()))
    samples.keys = key_columns(table);
  samples.row_numbers = table.row_numbers();

  read_inputs(table, roles.features, reading, samples);
  if (reading.labels_wanted && !roles.labels.empty())
    read_label_columns(table, roles.labels, {}, reading, samples);
  if (reading.groups_wanted && roles.groups) samples.split.groups = column_groups(table, *roles.groups);
  describe_roles(table, roles, !samples.split.is_table(), samples.format);
  reading.note("read as " + summary(table, roles, samples, reading));
  return samples;
}

}  // namespace perceptile
