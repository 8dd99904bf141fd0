#include "model/features.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>
#include <numeric>
#include <string>

#include "perceptile/error.hpp"
#include "util/text.hpp"

namespace perceptile {
namespace {

const std::vector<float>& cells_of(const Split& table) {
  const auto* cells = std::get_if<std::vector<float>>(&table.pixels);
  const std::size_t columns = table.feature_names.size();
  if (cells == nullptr || cells->size() % columns != 0) {
    throw Error("plain features must be floats, in whole rows with a name for each column");
  }
  return *cells;
}

/// For each feature, its column in the table.
std::vector<std::size_t> columns_for(std::span<const Feature> features,
                                     const std::vector<std::string>& names) {
  std::map<std::string, std::size_t> exact;
  std::map<std::string, std::size_t> in_any_case;
  for (std::size_t column = 0; column < names.size(); ++column) {
    exact.emplace(names[column], column);
    in_any_case.emplace(lower_case(names[column]), column);
  }
  std::vector<std::size_t> columns(features.size());
  const bool named = exact.size() == names.size() && !exact.contains("") &&
                     std::ranges::count(features, "", &Feature::name) == 0;
  if (!named && names.size() != features.size()) {
    throw Error(
        fmt::format("the model takes {} features, but the data has {}", features.size(), names.size()));
  }
  std::iota(columns.begin(), columns.end(), 0);
  for (std::size_t k = 0; named && k < features.size(); ++k) {
    const std::string& name = features[k].name;
    if (!in_any_case.contains(lower_case(name))) {
      throw Error(
          fmt::format("the model takes the feature '{}', but the data has no such column of numbers", name));
    }
    columns[k] = exact.contains(name) ? exact[name] : in_any_case[lower_case(name)];
  }
  return columns;
}

}  // namespace

std::vector<Feature> measure_features(const Split& split) {
  if (!split.is_table()) return {};
  const std::vector<float>& cells = cells_of(split);
  const std::size_t columns = split.feature_names.size();
  const auto column_means = [&](auto term) {
    std::vector<double> sums(columns);
    double rows = 0;
    for (std::size_t first = 0; first < cells.size(); first += columns, ++rows) {
      for (std::size_t column = 0; column < columns; ++column)
        sums[column] += term(cells[first + column], column);
    }
    for (double& sum : sums) sum /= rows;
    return sums;
  };
  const std::vector<double> means = column_means([](double cell, std::size_t /*column*/) { return cell; });
  const std::vector<double> variances = column_means(
      [&](double cell, std::size_t column) { return (cell - means[column]) * (cell - means[column]); });

  std::vector<Feature> features(columns);
  for (std::size_t column = 0; column < columns; ++column) {
    const auto deviation = static_cast<float>(std::sqrt(variances[column]));
    features[column] = {split.feature_names[column], static_cast<float>(means[column]),
                        deviation > 0 ? deviation : 1};
  }
  return features;
}

InputKind stored_input_kind(const InputMapping& input, std::span<const Feature> features) {
  if (!features.empty()) return InputKind::table;
  return input == plain_input(input.width) ? InputKind::vectors : InputKind::images;
}

void require_input_kind(const Split& split, InputKind kind, int inputs) {
  // A net of vectors takes images too: in a file it looks the same as one of images that are one row high.
  if (!split.is_table() && kind == InputKind::table)
    throw InputMismatch("the model takes plain features, but the data was read as pictures");
  if (split.is_table() && kind == InputKind::images) {
    throw InputMismatch(
        fmt::format("the model takes pictures, but the data was read as {} plain features", split.width));
  }
  if (split.is_table() && kind == InputKind::vectors && split.width != inputs)
    throw InputMismatch(fmt::format("the model takes {} features, but the data has {}", inputs, split.width));
}

void require_input_kind(const Split& split, const Model& model) {
  require_input_kind(split, model.input_kind(), model.network().inputs());
}

Split standardised(const Split& table, std::span<const Feature> features) {
  const std::vector<float>& cells = cells_of(table);
  if (features.empty()) return table;
  const std::vector<std::size_t> columns = columns_for(features, table.feature_names);
  const std::size_t stride = table.feature_names.size();
  std::vector<float> values;
  values.reserve(cells.size() / stride * features.size());
  for (std::size_t first = 0; first < cells.size(); first += stride) {
    for (std::size_t k = 0; k < features.size(); ++k) {
      const double cell = cells[first + columns[k]];
      values.push_back(static_cast<float>((cell - features[k].mean) / features[k].deviation));
    }
  }
  Split result{.height = 1,
               .width = static_cast<int>(features.size()),
               .pixels = std::move(values),
               .labels = table.labels};
  for (const Feature& feature : features) result.feature_names.push_back(feature.name);
  return result;
}

}  // namespace perceptile
