#include "run/metrics.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <concepts>
#include <map>
#include <sstream>

#include "engine/recipe_names.hpp"
#include "util/files.hpp"

namespace perceptile {
namespace {

std::string cell(auto value) { return fmt::format("{},", value); }
std::string cell(std::floating_point auto value) { return fmt::format("{:g},", value); }
std::string cell(bool value) { return value ? "1," : "0,"; }
std::string cell(Engine engine) { return cell(name_of(engine_names, engine)); }

std::vector<std::string> cells_of(std::string line) {
  if (line.ends_with('\r')) line.pop_back();
  std::istringstream stream(line.empty() ? line : line + ',');
  std::vector<std::string> cells;
  for (std::string cell; std::getline(stream, cell, ',');) cells.push_back(cell);
  return cells;
}

void parse_cell(const std::string& cell, Engine& engine) {
  engine = value_named(engine_names, cell, "engine");
}
void parse_cell(const std::string& cell, bool& flag) { flag = cell == "1"; }
template <typename Number>
void parse_cell(const std::string& cell, Number& number) {
  const char* last = cell.data() + cell.size();
  const auto [end, error] = std::from_chars(cell.data(), last, number);
  const auto value = static_cast<double>(number);
  const bool fits_a_chart = value == 0 || (value >= 1e-100 && value <= 1e100);
  if (error != std::errc{} || end != last || !fits_a_chart) {
    throw Error(fmt::format("'{}' is not a number that a run could have written", cell));
  }
}

}  // namespace

std::string metrics_csv(std::span<const EpochStats> history, std::span<const std::int64_t> test_errors) {
  std::string csv;
  const EpochStats any;
  visit_metrics(any, [&](const char* column, auto /*field*/) { csv += cell(column); });
  if (!test_errors.empty()) csv += cell("test_errors");
  const bool has_losses = history.empty() || history.back().validation_loss;
  if (has_losses) csv += cell("validation_loss");
  csv.back() = '\n';
  for (std::size_t row = 0; row < history.size(); ++row) {
    visit_metrics(history[row], [&](const char* /*column*/, auto field) { csv += cell(field); });
    if (!test_errors.empty()) csv += cell(test_errors[row]);
    const std::optional<double> loss = history[row].validation_loss;
    if (has_losses)
      csv += loss ? fmt::format("{},", *loss) : ",";  // in full, since it can decide when a run ends
    csv.back() = '\n';
  }
  return csv;
}

std::vector<EpochStats> read_metrics(const std::filesystem::path& file) {
  std::istringstream text(read_file(file));
  std::string line;
  std::getline(text, line);
  const std::vector<std::string> header = cells_of(line);
  if (std::ranges::count(header, "epoch") == 0)
    throw Error(fmt::format("{}: its first line names no column 'epoch'", file.string()));

  std::vector<EpochStats> history;
  for (int number = 2; std::getline(text, line); ++number) {
    const std::vector<std::string> cells = cells_of(line);
    if (cells.empty()) continue;
    naming(fmt::format("{}, line {}", file.string(), number), [&] {
      if (cells.size() != header.size())
        throw Error(fmt::format("it has {} values for {} columns", cells.size(), header.size()));
      visit_metrics(history.emplace_back(), [&](const char* column, auto& field) {
        // A field whose column is missing keeps its default.
        const auto named = std::ranges::find(header, column);
        if (named != header.end()) parse_cell(cells[named - header.begin()], field);
      });
      if (const auto loss = std::ranges::find(header, "validation_loss");
          loss != header.end() && !cells[loss - header.begin()].empty())
        parse_cell(cells[loss - header.begin()], history.back().validation_loss.emplace());
      if (history.back().epoch != std::ssize(history))
        throw Error(fmt::format("it is not epoch {}", history.size()));
    });
  }
  return history;
}

double train_seconds(std::span<const EpochStats> history) {
  double seconds = 0;
  for (const EpochStats& epoch : history) seconds += epoch.train_seconds;
  return seconds;
}

Engine busiest_engine(std::span<const EpochStats> history, Engine otherwise) {
  std::map<Engine, int> epochs{{otherwise, 0}};
  for (const EpochStats& epoch : history) ++epochs[epoch.engine];
  return std::ranges::max_element(epochs, {}, [](const auto& entry) { return entry.second; })->first;
}

}  // namespace perceptile
