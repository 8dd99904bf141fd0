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

void validate_split(const Split& split, std::size_t classes) {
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
  if (!split.groups.empty() && split.groups.size() != split.count())
    throw Error(fmt::format("it has {} samples, but the groups of {}", split.count(), split.groups.size()));
  if (const auto gap = std::ranges::find(split.groups, ""); gap != split.groups.end())
    throw Error(fmt::format("the group of sample {} has no name", gap - split.groups.begin()));
  for (const std::int32_t label : split.labels) {
    if (label < 0 || static_cast<std::size_t>(label) >= classes) {
      throw Error(fmt::format("the label {} has no class: there are {} class names", label, classes));
    }
  }
  if (const auto* values = std::get_if<std::vector<float>>(&split.pixels)) {
    const auto bad = std::ranges::find_if(*values, [](float value) { return !std::isfinite(value); });
    if (bad != values->end()) {
      throw Error(fmt::format("a pixel of image {} is not finite", (bad - values->begin()) / area));
    }
  }
}

}  // namespace

std::string Split::digest() const {
  Crc32 crc;
  crc.add(std::array{static_cast<std::int32_t>(count()), height, width});
  std::visit([&](const auto& values) { crc.add(values); }, pixels);
  crc.add(labels);
  return crc.hex();
}

void Dataset::validate() const {
  std::set<std::string_view> seen;
  for (const std::string& class_name : class_names) {
    if (!seen.insert(class_name).second) throw Error(fmt::format("two classes are named '{}'", class_name));
  }
  naming("the training split", [&] { validate_split(train, class_names.size()); });
  if (test) naming("the test split", [&] { validate_split(*test, class_names.size()); });
  if (test && test->is_table() != train.is_table()) {
    throw Error("one split holds pictures and the other plain features");
  }
}

}  // namespace perceptile
