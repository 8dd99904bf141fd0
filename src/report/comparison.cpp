#include "report/comparison.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>

#include "report/curves.hpp"
#include "run/metrics.hpp"
#include "train/recipe_json.hpp"
#include "util/crc32.hpp"
#include "util/display.hpp"
#include "util/text.hpp"

namespace perceptile::report {
namespace {

/// The table of figures has those that any run has.
constexpr std::array headings{"Scored on", "Samples",    "Errors", "Error",         "Log-loss",  "RMSE",
                              "R²",        "Best epoch", "Epochs", "Training time", "Parameters"};

std::vector<std::pair<std::string, std::string>> figures_of(const SavedRun& run) {
  std::vector<std::pair<std::string, std::string>> cells{
      {"Epochs", fmt::to_string(run.history.size())},
      {"Training time", duration(train_seconds(run.history))},
      {"Parameters", fmt::to_string(run.model.network().parameter_count())}};
  if (const std::optional<EpochStats> best = best_epoch(run.history))
    cells.emplace_back("Best epoch", fmt::to_string(best->epoch));
  if (!run.evaluation) return cells;
  const Evaluation& result = *run.evaluation;
  cells.emplace_back("Scored on", printable(fmt::format("{}, {}", data_label(run.data->name),
                                                        lower_case(std::string(role_name(run.role))))));
  cells.emplace_back("Samples", fmt::to_string(result.count));
  if (result.is_regression()) {
    cells.emplace_back("RMSE", figure(result.rmse()));
    cells.emplace_back("R²", figure(result.r2()));
  } else {
    cells.emplace_back("Errors", fmt::to_string(result.errors));
    cells.emplace_back("Error",
                       percent(static_cast<double>(result.errors) / static_cast<double>(result.count), 2));
    cells.emplace_back("Log-loss", figure(result.log_loss));
  }
  return cells;
}

std::string answers_digest(const Dataset& data, const Split& split) {
  Crc32 crc;
  for (const std::int32_t label : split.labels) crc.add(data.class_names[label] + '\0');
  for (const std::vector<double>& values : split.targets) crc.add(values);
  return crc.hex();
}

}  // namespace

/// Models that take different columns of one table leave only the answers to compare.
std::size_t Comparison::number_of_samples(const SavedRun& run) {
  const Split& split = run.scored();
  Samples samples{answers_digest(*run.data, split), split.feature_names, split.digest()};
  for (std::size_t k = 0; k < samples_.size(); ++k) {
    const Samples& known = samples_[k];
    if (known.answers != samples.answers) continue;
    if (known.digest == samples.digest) return k + 1;
    if (known.columns == samples.columns) continue;
    columns_differ_ = true;
    return k + 1;
  }
  samples_.push_back(std::move(samples));
  return samples_.size();
}

void Comparison::add(const SavedRun& run) {
  const std::string name = printable(run.folder.string());
  for (Chart& chart : comparable_charts(run)) {
    Curve& curve = chart.curves.front();
    curve.name = name;
    curve.style = entries_.size();
    if (const auto same = std::ranges::find(charts_, chart.title, &Chart::title); same != charts_.end()) {
      same->curves.push_back(std::move(curve));
    } else {
      charts_.push_back(std::move(chart));
    }
  }
  entries_.push_back({.name = name,
                      .figures = figures_of(run),
                      .settings = settings_of(run.recipe),
                      .command = run.command,
                      .notes = run.notes,
                      .samples = run.data ? number_of_samples(run) : 0});
}

std::vector<std::string> Comparison::notes() const {
  std::vector<std::string> notes = first_notes_;
  if (samples_.size() > 1) {
    notes.push_back(
        fmt::format("The runs were scored on different data: {} sets of samples. Only figures of one set can "
                    "be compared.",
                    samples_.size()));
  }
  if (columns_differ_)
    notes.emplace_back(
        "Some runs take different columns. Their rows count as the same, since their answers are.");
  std::map<std::string, std::vector<std::string>> runs_with;
  for (const Entry& entry : entries_) {
    for (const std::string& note : entry.notes) runs_with[note].push_back(entry.name);
  }
  for (const auto& [note, runs] : runs_with)
    notes.push_back(runs.size() == entries_.size() ? "Each run: " + note
                                                   : fmt::format("{}: {}", fmt::join(runs, ", "), note));
  return notes;
}

Html Comparison::figures_section() const {
  const auto cell_of = [](const Entry& entry, std::string_view heading) {
    const auto found = std::ranges::find(entry.figures, heading, &Cells::value_type::first);
    return found == entry.figures.end() ? "" : found->second;
  };
  std::vector<std::string> shown;
  for (const char* heading : headings) {
    if (std::ranges::any_of(entries_, [&](const Entry& entry) { return !cell_of(entry, heading).empty(); }))
      shown.emplace_back(heading);
  }
  Html rows;
  for (std::size_t k = 0; k < entries_.size(); ++k) {
    const Entry& entry = entries_[k];
    rows << "<tr><td>" << key(entry.name, k) << "</td>";
    if (samples_.size() > 1)
      rows << "<td>" << (entry.samples > 0 ? fmt::to_string(entry.samples) : "") << "</td>";
    for (const std::string& heading : shown) rows << "<td>" << cell_of(entry, heading) << "</td>";
    rows << "</tr>\n";
  }
  if (samples_.size() > 1) shown.insert(shown.begin(), "Set");
  shown.insert(shown.begin(), "Run");
  return Html() << "<section id='figures'><h2>Figures</h2>" << list_table(shown, rows) << "</section>\n";
}

Html Comparison::settings_section() const {
  const Cells& first = entries_.front().settings;
  Html rows;
  for (std::size_t k = 0; k < first.size(); ++k) {
    if (std::ranges::all_of(entries_, [&](const Entry& entry) { return entry.settings[k] == first[k]; }))
      continue;
    rows << "<tr><td>" << first[k].first << "</td>";
    for (const Entry& entry : entries_) rows << "<td>" << entry.settings[k].second << "</td>";
    rows << "</tr>\n";
  }
  std::vector<std::string> names{"Key"};
  for (const Entry& entry : entries_) names.push_back(entry.name);
  return Html() << "<section id='settings'><h2>Where the recipes differ</h2>"
                << (rows.source().empty() ? Html() << "<p>They are the same.</p>" : list_table(names, rows))
                << "</section>\n";
}

std::string Comparison::page() const {
  Html html;
  html << figures_section();
  if (!charts_.empty()) {
    html << "<section id='curves'><h2>Training</h2><p>Each curve is on its own run's data.</p><div "
            "class='charts'>";
    for (const Chart& chart : charts_) html << draw(chart);
    html << "</div></section>\n";
  }
  html << settings_section() << "<section id='repeat'><h2>To repeat these runs</h2>";
  for (const Entry& entry : entries_)
    html << "<p>" << entry.name << "</p><pre>" << entry.command << "</pre>\n";
  const std::string title = fmt::format("{} run{}", entries_.size(), entries_.size() == 1 ? "" : "s");
  return document("comparison", title, notes(), html << "</section>\n");
}

}  // namespace perceptile::report
