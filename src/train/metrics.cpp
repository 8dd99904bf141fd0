#include "train/metrics.hpp"

#include "model/text.hpp"
#include "train/names.hpp"

namespace perceptile {
namespace {

std::string cell(auto value) { return concat(value, ','); }
std::string cell(Engine engine) { return cell(name_of(engine_names, engine)); }

}  // namespace

std::string metrics_csv(std::span<const EpochStats> history) {
  std::string csv;
  const EpochStats any;
  visit_metrics(any, [&](const char* column, auto /*field*/) { csv += cell(column); });
  csv.back() = '\n';
  for (const EpochStats& row : history) {
    visit_metrics(row, [&](const char* /*column*/, auto field) { csv += cell(field); });
    csv.back() = '\n';
  }
  return csv;
}

}  // namespace perceptile
