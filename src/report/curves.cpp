#include "report/curves.hpp"

#include <fmt/format.h>

#include "perceptile/names.hpp"
#include "util/text.hpp"

namespace perceptile::report {
namespace {

constexpr const char* while_training = "while training";

template <typename Field>
Curve curve(const SavedRun& run, const std::string& name, Field EpochStats::* field, double factor = 1) {
  Curve result{.name = name};
  for (const EpochStats& epoch : run.history) {
    std::optional<double>& value = result.values.emplace_back(epoch.*field);
    if (value) *value *= factor;
  }
  return result;
}

/// The history's keys say "validation" even where those were the samples that the net trained on.
std::string after_epoch(const SavedRun& run) {
  return run.epoch_role == Role::training ? "training set, after the epoch"
                                          : lower_case(std::string(role_name(run.epoch_role)));
}

Chart errors_chart(const SavedRun& run) {
  const bool as_share = run.train_count > 0 && run.epoch_scored_count > 0;
  const auto per_error = [&](std::size_t count) { return as_share ? 100 / static_cast<double>(count) : 1; };
  Chart chart{.title = "Errors", .unit = as_share ? "%" : "", .curves = {}, .logarithmic = true};
  // Class weights repeat samples, so the errors of an epoch are no share of the training set.
  if (!run.recipe.class_weights.any())
    chart.curves.push_back(curve(run, while_training, &EpochStats::train_errors, per_error(run.train_count)));
  chart.curves.push_back(
      curve(run, after_epoch(run), &EpochStats::validation_errors, per_error(run.epoch_scored_count)));
  chart.curves.back().style = 1;
  return chart;
}

Chart loss_chart(const SavedRun& run) {
  Chart chart{.title = "Loss",
              .curves = {curve(run, while_training, &EpochStats::train_loss),
                         curve(run, after_epoch(run), &EpochStats::validation_loss)},
              .logarithmic = true};
  chart.curves.back().style = 1;
  return chart;
}

}  // namespace

Html curves_section(const SavedRun& run) {
  if (run.history.empty()) return {};
  const auto with_best_epoch = [best = best_epoch(run.history)](Chart chart) {
    chart.marked_epoch = best ? best->epoch : 0;
    return draw(chart);
  };
  const bool brief = run.history.back().train_seconds < 1;
  Html html;
  html << "<section id='curves'><h2>Training</h2><div class='charts'>";
  if (!run.model.is_regression()) html << with_best_epoch(errors_chart(run));
  html << with_best_epoch(loss_chart(run))
       << draw(Chart{.title = "Time for an epoch",
                     .unit = brief ? " ms" : " s",
                     .curves = {curve(run, "training", &EpochStats::train_seconds, brief ? 1000 : 1)}})
       << "</div><p>";
  if (run.model.is_regression()) html << "The loss is half the squared error of the standardised targets. ";
  if (run.recipe.deformation.enabled) html << "While training, the samples are deformed. ";
  return html << "The dashed line is the epoch whose model was kept.</p></section>\n";
}

std::vector<Chart> comparable_charts(const SavedRun& run) {
  const std::string_view samples = run.epoch_role == Role::training ? "Training-set" : "Validation";
  const std::string_view loss_name =
      run.model.is_regression() ? "regression" : name_of(run.model.network().loss);
  std::vector<Chart> charts;
  const auto add = [&](const std::string& title, const std::string& unit, const Curve& line) {
    if (line.has_values())
      charts.push_back({.title = title, .unit = unit, .curves = {line}, .logarithmic = true});
  };
  if (!run.model.is_regression()) {
    const Chart errors = errors_chart(run);
    add(fmt::format("{} errors{}", samples, errors.unit.empty() ? ", counted" : ""), errors.unit,
        errors.curves.back());
  }
  const Chart loss = loss_chart(run);
  add(fmt::format("{} loss ({})", samples, loss_name), "", loss.curves.back());
  add(fmt::format("Loss {} ({})", while_training, loss_name), "", loss.curves.front());
  return charts;
}

}  // namespace perceptile::report
