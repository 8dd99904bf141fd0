#include "report/history.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <sstream>
#include <string>

#include "engine/recipe_names.hpp"
#include "run/metrics.hpp"
#include "util/files.hpp"

namespace perceptile::report {
namespace {

std::vector<std::string> cells_of(std::string line) {
  if (line.ends_with('\r')) line.pop_back();
  std::istringstream stream(line);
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

std::vector<EpochStats> read_history(const std::filesystem::path& file) {
  std::istringstream text(read_file(file));
  std::string line;
  std::getline(text, line);
  const std::vector<std::string> header = cells_of(line);
  if (std::ranges::count(header, "epoch") == 0)
    throw Error(file.string() + ": its first line names no column 'epoch'");

  std::vector<EpochStats> history;
  for (int number = 2; std::getline(text, line); ++number) {
    const std::vector<std::string> cells = cells_of(line);
    if (cells.empty()) continue;
    naming(fmt::format("{}, line {}", file.string(), number), [&] {
      if (cells.size() != header.size())
        throw Error(fmt::format("it has {} values for {} columns", cells.size(), header.size()));
      visit_metrics(history.emplace_back(), [&](const char* column, auto& field) {
        // A column that was added after the run keeps its default.
        const auto named = std::ranges::find(header, column);
        if (named != header.end()) parse_cell(cells[named - header.begin()], field);
      });
      if (history.back().epoch != std::ssize(history))
        throw Error(fmt::format("it is not epoch {}", history.size()));
    });
  }
  return history;
}

}  // namespace perceptile::report
