#include "model/features.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>

#include "perceptile/error.hpp"
#include "util/memory.hpp"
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

Column column_of(const Split& table, std::size_t column) {
  return table.columns.empty() ? Column{} : table.columns.at(column);
}

/// `value(row)` is NaN for a gap, and counts from `origin`.
Feature measure_numbers(std::size_t rows, double origin, auto value) {
  double count = 0;
  const auto mean_of = [&](auto term) {
    double sum = count = 0;
    for (std::size_t row = 0; row < rows; ++row) {
      if (std::isnan(value(row))) continue;
      sum += term(value(row));
      ++count;
    }
    return count > 0 ? sum / count : 0;
  };
  const double mean = mean_of([](double number) { return number; });
  const auto deviation = static_cast<float>(
      std::sqrt(mean_of([&](double number) { return (number - mean) * (number - mean); })));
  return {.name = {},
          .mean = origin + static_cast<float>(mean),
          .deviation = deviation > 0 ? deviation : 1,
          .marks_gaps = count < static_cast<double>(rows)};
}

std::size_t category_index(float cell, std::size_t categories) {
  if (cell >= 0 && cell < static_cast<double>(categories) && cell == std::floor(cell))
    return static_cast<std::size_t>(cell);
  throw Error(fmt::format("{:g} is not the index of one of a column's {} categories", cell, categories));
}

/// A category of a few rows gets no input, since a net could only learn those rows by heart. It also gives
/// the net rows of all zeros to learn from, which is how it will see a new category.
Feature measure_categories(std::size_t rows, const std::vector<std::string>& names, auto value) {
  constexpr std::size_t max_categories = 1000;
  const std::size_t fewest_rows = std::clamp<std::size_t>(rows / 200, 1, 5);
  Feature feature;
  std::vector<std::size_t> counts(names.size());
  for (std::size_t row = 0; row < rows; ++row) {
    if (std::isnan(value(row))) {
      feature.marks_gaps = true;
    } else {
      ++counts[category_index(value(row), names.size())];
    }
  }
  std::vector<std::size_t> order(names.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](std::size_t a, std::size_t b) {
    return std::tie(counts[b], names[a]) < std::tie(counts[a], names[b]);
  });
  for (const std::size_t k : std::span(order).first(std::min(order.size(), max_categories))) {
    if (feature.categories.empty() || counts[k] >= fewest_rows) feature.categories.push_back(names[k]);
  }
  return feature;
}

/// Turns the cells of one column into the inputs of one feature.
class Encoder {
 public:
  Encoder(const Feature& feature, const Split& table, std::size_t column)
      : feature_(&feature), column_(column) {
    const Column source = column_of(table, column);
    origin_ = source.origin;
    if (feature.categories.empty() && !source.categories.empty()) {
      throw Error(fmt::format(
          "the model takes numbers as {}, but the data has text there",
          feature.name.empty() ? fmt::format("feature {}", column + 1) : "'" + feature.name + "'"));
    }
    for (const std::string& category : feature.categories)
      input_of_name_.emplace(category, input_of_name_.size());
    for (const std::string& category : table.columns.empty() ? feature.categories : source.categories)
      input_of_index_.push_back(input_named(category));
  }

  /// Returns the place after the feature's inputs, which must have been zero.
  float* encode(const float* row, float* inputs) const {
    const float cell = row[column_];
    float* end = inputs + feature_->inputs();
    if (std::isnan(cell)) {
      if (feature_->marks_gaps) end[-1] = 1;
    } else if (feature_->categories.empty()) {
      *inputs = static_cast<float>((cell + (origin_ - feature_->mean)) / feature_->deviation);
    } else {
      // Where a file happens to have only numbers in the column, they are the names.
      const std::optional<std::size_t> input =
          input_of_index_.empty() ? input_named(fmt::format("{:.9g}", origin_ + cell))
                                  : input_of_index_[category_index(cell, input_of_index_.size())];
      if (input) inputs[*input] = 1;
    }
    return end;
  }

 private:
  [[nodiscard]] std::optional<std::size_t> input_named(std::string_view name) const {
    const auto found = input_of_name_.find(name);
    return found == input_of_name_.end() ? std::nullopt : std::optional(found->second);
  }

  const Feature* feature_;
  std::size_t column_;
  double origin_ = 0;
  std::map<std::string_view, std::size_t> input_of_name_;
  std::vector<std::optional<std::size_t>> input_of_index_;
};

}  // namespace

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
      throw Error(fmt::format("the model takes the feature '{}', but the data has no such column", name));
    }
    columns[k] = exact.contains(name) ? exact[name] : in_any_case[lower_case(name)];
  }
  return columns;
}

std::vector<Feature> measure_features(const Split& split) {
  if (!split.is_table()) return {};
  const std::vector<float>& cells = cells_of(split);
  const std::size_t columns = split.feature_names.size();
  const std::size_t rows = cells.size() / columns;
  std::vector<Feature> features;
  // A few columns at a time, so that a wide table is not read once for each.
  constexpr std::size_t strip_width = 16;
  std::vector<float> strip(rows * std::min(strip_width, columns));
  for (std::size_t first = 0; first < columns; first += strip_width) {
    const std::size_t width = std::min(strip_width, columns - first);
    for (std::size_t row = 0; row < rows; ++row) {
      for (std::size_t k = 0; k < width; ++k) strip[k * rows + row] = cells[row * columns + first + k];
    }
    for (std::size_t k = 0; k < width; ++k) {
      const auto value = [&](std::size_t row) { return strip[k * rows + row]; };
      const auto [origin, categories] = column_of(split, first + k);
      features.push_back(categories.empty() ? measure_numbers(rows, origin, value)
                                            : measure_categories(rows, categories, value));
      features.back().name = split.feature_names[first + k];
    }
  }
  return features;
}

std::vector<Feature> measure_targets(const Split& split, std::span<const std::string> names) {
  std::vector<Feature> targets;
  for (std::size_t k = 0; k < names.size(); ++k) {
    const std::vector<double>& values = split.targets.at(k);
    const double origin = values.at(0);
    targets.push_back(
        measure_numbers(values.size(), origin, [&](std::size_t row) { return values[row] - origin; }));
    targets.back().name = names[k];
  }
  return targets;
}

int input_count(std::span<const Feature> features) {
  int count = 0;
  for (const Feature& feature : features) count += feature.inputs();
  return count;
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

Split encoded(const Split& table, std::span<const Feature> features) {
  const std::vector<float>& cells = cells_of(table);
  if (features.empty()) {
    if (std::ranges::any_of(cells, [](float cell) { return std::isnan(cell); }))
      throw Error("the table has gaps, and a net of vectors has no values to fill them with");
    return table;
  }
  std::vector<Encoder> encoders;
  for (const std::size_t column : columns_for(features, table.feature_names))
    encoders.emplace_back(features[encoders.size()], table, column);
  const std::size_t stride = table.feature_names.size();
  const std::size_t rows = cells.size() / stride;
  const int width = input_count(features);
  require_memory(static_cast<double>(rows) * width,
                 fmt::format("a table of {} rows and {} inputs", rows, width));
  std::vector<float> inputs(rows * width);
  float* next = inputs.data();
  for (std::size_t row = 0; row < rows; ++row) {
    for (const Encoder& encoder : encoders) next = encoder.encode(&cells[row * stride], next);
  }
  return {.height = 1,
          .width = width,
          .pixels = std::move(inputs),
          .labels = table.labels,
          .feature_names = std::vector<std::string>(width),
          .targets = table.targets};
}

std::vector<float> scaled_targets(const Split& split, std::span<const Feature> targets) {
  std::vector<float> outputs;
  outputs.reserve(split.count() * targets.size());
  for (std::size_t row = 0; row < split.count(); ++row) {
    for (std::size_t k = 0; k < targets.size(); ++k)
      outputs.push_back(
          static_cast<float>((split.targets.at(k)[row] - targets[k].mean) / targets[k].deviation));
  }
  return outputs;
}

std::vector<double> unscaled_targets(std::span<const float> outputs, std::span<const Feature> targets) {
  std::vector<double> values(outputs.begin(), outputs.end());
  for (std::size_t at = 0; at < values.size(); ++at) {
    const Feature& target = targets[at % targets.size()];
    values[at] = values[at] * target.deviation + target.mean;
  }
  return values;
}

}  // namespace perceptile
