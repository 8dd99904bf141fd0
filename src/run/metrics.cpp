#include "run/metrics.hpp"

#include <fmt/format.h>

#include <concepts>
#include "engine/recipe_names.hpp"

namespace perceptile {
namespace {

std::string cell(auto value) { return fmt::format("{},", value); }
std::string cell(std::floating_point auto value) { return fmt::format("{:g},", value); }
std::string cell(bool value) { return value ? "1," : "0,"; }
std::string cell(Engine engine) { return cell(name_of(engine_names, engine)); }

}  // namespace

std::string metrics_csv(std::span<const EpochStats> history, std::span<const std::int64_t> test_errors) {
  std::string csv;
  const EpochStats any;
  visit_metrics(any, [&](const char* column, auto /*field*/) { csv += cell(column); });
  if (!test_errors.empty()) csv += cell("test_errors");
  csv.back() = '\n';
  for (std::size_t row = 0; row < history.size(); ++row) {
    visit_metrics(history[row], [&](const char* /*column*/, auto field) { csv += cell(field); });
    if (!test_errors.empty()) csv += cell(test_errors[row]);
    csv.back() = '\n';
  }
  return csv;
}

}  // namespace perceptile
