#include "report/regression_sections.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "model/samples.hpp"
#include "perceptile/committee.hpp"
#include "report/chart.hpp"

namespace perceptile::report {
namespace {

constexpr std::size_t max_plotted_targets = 12, max_points = 2000, max_misses = 25;

/// A split as a regression predicted it.
class Predictions {
 public:
  explicit Predictions(const SavedRun& run)
      : split_(&run.scored()), values_(Committee(run.model).values(*split_, Device::cpu())) {}

  [[nodiscard]] double truth(std::size_t sample, std::size_t target) const {
    return split_->targets[target][sample];
  }
  [[nodiscard]] double predicted(std::size_t sample, std::size_t target) const {
    return values_[sample * split_->targets.size() + target];
  }
  [[nodiscard]] double residual(std::size_t sample, std::size_t target) const {
    return truth(sample, target) - predicted(sample, target);
  }

 private:
  const Split* split_;
  std::vector<double> values_;
};

/// The samples with the largest `miss(sample)`, in that order.
std::vector<std::size_t> largest_misses(std::size_t count, const std::function<double(std::size_t)>& miss) {
  std::vector<std::size_t> samples(count);
  std::iota(samples.begin(), samples.end(), 0);
  const auto last = samples.begin() + static_cast<std::ptrdiff_t>(std::min(count, max_misses));
  std::ranges::partial_sort(samples, last, {}, [&](std::size_t i) { return std::pair(-miss(i), i); });
  return {samples.begin(), last};
}

Html plots(const Predictions& predictions, std::size_t count, std::size_t target, const std::string& name) {
  std::vector<std::size_t> samples =
      largest_misses(count, [&](std::size_t i) { return std::abs(predictions.residual(i, target)); });
  const std::size_t spaced = std::min(count, max_points);
  for (std::size_t k = 0; k < spaced; ++k) samples.push_back(k * count / spaced);
  std::ranges::sort(samples);
  samples.erase(std::ranges::unique(samples).begin(), samples.end());

  ScatterPlot fit{
      .title = fmt::format("Predicted {}", name), .x_name = "true", .points = {}, .diagonal = true};
  ScatterPlot residuals{.title = fmt::format("Residuals of {}", name), .x_name = "predicted", .points = {}};
  for (const std::size_t i : samples) {
    fit.points.push_back({predictions.truth(i, target), predictions.predicted(i, target)});
    residuals.points.push_back({predictions.predicted(i, target), predictions.residual(i, target)});
  }
  return Html() << "<div class='charts'>" << draw(fit) << draw(residuals) << "</div>";
}

Html targets_section(const SavedRun& run, const Predictions& predictions) {
  const std::vector<std::string>& names = run.model.class_names();
  const std::size_t count = run.scored().count();
  Html rows, charts;
  for (std::size_t k = 0; k < names.size(); ++k) {
    double bias = 0;
    for (std::size_t i = 0; i < count; ++i) bias += predictions.residual(i, k) / static_cast<double>(count);
    const TargetScore& score = run.evaluation->targets[k];
    rows << table_row(names[k], figure(score.rmse), figure(score.r2), figure(bias));
    if (k < max_plotted_targets) charts << plots(predictions, count, k, names[k]);
  }
  Html html;
  html << "<section id='targets'><h2>Targets</h2>"
       << list_table({"Target", "RMSE", "R²", "Mean residual"}, rows)
       << "</section>\n<section id='residuals'><h2>Predictions and residuals</h2><p>A residual is the true "
          "value "
          "less the predicted one. An exact prediction lies on the dashed line.";
  if (count > max_points)
    html << " The plots show " << max_points << " evenly spaced samples of " << count
         << ", and the largest misses.";
  if (names.size() > max_plotted_targets)
    html << " Only the first " << max_plotted_targets << " targets are plotted.";
  return html << "</p>" << charts << "</section>\n";
}

Html misses_section(const SavedRun& run, const Predictions& predictions) {
  const Split& split = run.scored();
  const std::vector<Feature>& targets = run.model.targets();
  // The target that a sample misses by the most standard deviations, and by how many.
  const auto worst = [&](std::size_t sample) {
    std::pair<std::size_t, double> found{0, 0};
    for (std::size_t k = 0; k < targets.size(); ++k) {
      const double miss = std::abs(predictions.residual(sample, k)) / targets[k].deviation;
      if (miss > found.second) found = {k, miss};
    }
    return found;
  };

  Html rows;
  for (const std::size_t i :
       largest_misses(split.count(), [&](std::size_t sample) { return worst(sample).second; })) {
    Html sample;
    if (!split.is_table()) {
      Sheet sheet(1, 1, run.model.input());
      sheet.draw(0, 0, intensities_for(run.model, subset(split, i, 1)));
      sample << image(sheet, fmt::format("Sample {}", i));
    }
    const std::size_t k = worst(i).first;
    const double resolution = targets[k].deviation / 1000.0;
    rows << table_row(sample << "#" << i, run.model.class_names()[k],
                      to_resolution(predictions.truth(i, k), resolution),
                      to_resolution(predictions.predicted(i, k), resolution),
                      to_resolution(predictions.residual(i, k), resolution));
  }
  Html html;
  html << "<section id='misses'><h2>Largest misses</h2><p>Each sample has its index from 0.";
  if (targets.size() > 1) html << " The targets' misses are compared in standard deviations.";
  return html << "</p>" << list_table({"Sample", "Target", "True", "Predicted", "Residual"}, rows)
              << "</section>\n";
}

}  // namespace

Html regression_sections(const SavedRun& run) {
  const Predictions predictions(run);
  return targets_section(run, predictions) << misses_section(run, predictions);
}

}  // namespace perceptile::report
