#include "perceptile/dataset.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <set>
#include <string_view>

#include "perceptile/error.hpp"
#include "util/crc32.hpp"
#include "util/files.hpp"

namespace perceptile {
namespace {

void validate_labels(const Split& split, const Dataset& data) {
  if (split.targets.size() != data.target_names.size()) {
    throw Error(fmt::format("it has {} targets, but there are {} target names", split.targets.size(),
                            data.target_names.size()));
  }
  for (const std::vector<double>& values : split.targets) {
    if (values.size() != split.count()) throw Error("its targets differ in length");
    const auto bad = std::ranges::find_if(values, [](double value) { return !std::isfinite(value); });
    if (bad != values.end())
      throw Error(fmt::format("a target of sample {} is not finite", bad - values.begin()));
  }
  if (data.is_regression() && !split.labels.empty()) throw Error("it has both labels and targets");
  const std::size_t classes = data.class_names.size();
  for (const std::int32_t label : split.labels) {
    if (label < 0 || static_cast<std::size_t>(label) >= classes) {
      throw Error(fmt::format("the label {} has no class: there are {} class names", label, classes));
    }
  }
}

void validate_split(const Split& split, const Dataset& data) {
  const std::string size = fmt::format("{}x{}", split.height, split.width);
  const std::int64_t area = std::int64_t{split.height} * split.width;
  if (split.height < 1 || split.width < 1 || area > std::numeric_limits<int>::max()) {
    throw Error(fmt::format("{} is not a possible image size", size));
  }
  if (split.count() == 0) throw Error("it has no samples");
  const std::size_t pixels = std::visit([](const auto& values) { return values.size(); }, split.pixels);
  if (pixels != split.count() * area) {
    throw Error(fmt::format("it has {} labels, but {} pixels are not as many images of {}", split.count(),
                            pixels, size));
  }
  if (split.is_table() && (split.height != 1 || std::ssize(split.feature_names) != split.width ||
                           !std::holds_alternative<std::vector<float>>(split.pixels))) {
    throw Error("a table needs floats, a height of 1 and a feature name for each column");
  }
  if (!split.columns.empty() && split.columns.size() != split.feature_names.size())
    throw Error("a table needs a `Column` for each of its feature names, or none");
  if (!split.groups.empty() && split.groups.size() != split.count())
    throw Error(fmt::format("it has {} samples, but the groups of {}", split.count(), split.groups.size()));
  if (const auto gap = std::ranges::find(split.groups, ""); gap != split.groups.end())
    throw Error(fmt::format("the group of sample {} has no name", gap - split.groups.begin()));
  validate_labels(split, data);
  if (const auto* values = std::get_if<std::vector<float>>(&split.pixels)) {
    const bool gaps = split.is_table();
    const auto bad = std::ranges::find_if(
        *values, [&](float value) { return gaps ? std::isinf(value) : !std::isfinite(value); });
    if (bad != values->end()) {
      throw Error(fmt::format("a {} {} is not finite", gaps ? "cell of row" : "pixel of image",
                              (bad - values->begin()) / area));
    }
  }
  if (split.is_table() != data.train.is_table())
    throw Error("one split holds pictures and the other plain features");
}

/// As plain floats would hold them, and with one bit pattern for every gap.
std::vector<float> cells_without_origins(const Split& table) {
  std::vector<float> cells = std::get<std::vector<float>>(table.pixels);
  for (std::size_t at = 0; at < cells.size(); ++at) {
    const double value = table.columns[at % table.columns.size()].origin + cells[at];
    cells[at] = std::isnan(value) ? std::numeric_limits<float>::quiet_NaN() : static_cast<float>(value);
  }
  return cells;
}

}  // namespace

std::string Split::digest() const {
  Crc32 crc;
  crc.add(std::array{static_cast<std::int32_t>(count()), height, width});
  if (columns.empty()) {
    std::visit([&](const auto& values) { crc.add(values); }, pixels);
  } else {
    crc.add(cells_without_origins(*this));
  }
  crc.add(labels);
  for (const std::vector<double>& values : targets) crc.add(values);
  for (const Column& column : columns) {
    for (const std::string& category : column.categories) crc.add(category + '\0');
  }
  return crc.hex();
}

void Dataset::validate() const {
  std::set<std::string_view> seen;
  for (const std::string& class_name : class_names) {
    if (!seen.insert(class_name).second) throw Error(fmt::format("two classes are named '{}'", class_name));
  }
  if (is_regression() && !class_names.empty()) throw Error("the data has both classes and targets");
  naming("the training split", [&] { validate_split(train, *this); });
  if (test) naming("the test split", [&] { validate_split(*test, *this); });
  if (validation) naming("the validation split", [&] { validate_split(*validation, *this); });
}

}  // namespace perceptile
