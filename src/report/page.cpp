#include "report/page.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "perceptile/names.hpp"
#include "report/class_sections.hpp"
#include "report/curves.hpp"
#include "report/importance.hpp"
#include "report/regression_sections.hpp"
#include "run/metrics.hpp"
#include "util/display.hpp"
#include "util/text.hpp"

namespace perceptile::report {
namespace {

constexpr int sheet_rows = 8, sheet_columns = 12;

Html fact(std::string_view name, std::string_view value, std::string_view detail) {
  return Html() << "<div><dt>" << name << "</dt><dd><b>" << value << "</b> <small>" << printable(detail)
                << "</small></dd></div>\n";
}

Html evaluation_facts(const SavedRun& run) {
  const Evaluation& result = *run.evaluation;
  const std::string_view role = role_name(run.role);
  const std::string data = data_label(run.data->name);
  if (result.is_regression()) {
    const std::string targets = result.targets.size() == 1
                                    ? run.model.class_names().front()
                                    : fmt::format("the mean of {} targets", result.targets.size());
    return fact(fmt::format("{} RMSE", role), figure(result.rmse()),
                fmt::format("{}, in {} samples of {}", targets, result.count, data))
           << fact(fmt::format("{} R²", role), figure(result.r2()), "1 is exact, and 0 as good as the mean");
  }
  return fact(fmt::format("{} error", role),
              percent(static_cast<double>(result.errors) / static_cast<double>(result.count), 2),
              fmt::format("{} of {} on {}", result.errors, result.count, data))
         << fact(fmt::format("{} log-loss", role), figure(result.log_loss),
                 "the mean of −ln(confidence in the label)");
}

Html training_facts(const SavedRun& run) {
  const std::optional<EpochStats> best = best_epoch(run.history);
  if (!best) return {};
  const std::string role = lower_case(std::string(role_name(run.epoch_role)));
  std::string merit = run.model.is_regression()
                          ? fmt::format("{} loss {}", role, figure(best->validation_loss))
                          : fmt::format("{} {} errors", best->validation_errors, role);
  if (std::ssize(run.history) < run.recipe.epochs && is_finished(run.recipe, run.history))
    merit += "; stopped early";

  std::set<std::string_view> engines;
  for (const EpochStats& epoch : run.history) engines.insert(name_of(epoch.engine));
  const double seconds = train_seconds(run.history);
  const double epoch_seconds = seconds / static_cast<double>(run.history.size());
  // Class weights make an epoch longer than the training set.
  const double count = run.recipe.class_weights.any() ? 0 : static_cast<double>(run.train_count);
  return fact("Best epoch", fmt::format("{} of {}", best->epoch, run.history.size()), merit)
         << fact("Training time", duration(seconds),
                 fmt::format("{}", fmt::join(run.record.devices, ", then ")))
         << fact("Speed",
                 count > 0 ? fmt::format("{:.2f} µs", 1e6 * epoch_seconds / count) : duration(epoch_seconds),
                 fmt::format("{}, on the engine {}", count > 0 ? "a sample" : "an epoch",
                             fmt::join(engines, " and ")));
}

Html size_fact(const Network& network) {
  const auto millions = static_cast<double>(network.parameter_count()) / 1e6;
  return fact(
      "Parameters",
      millions < 1 ? fmt::to_string(network.parameter_count()) : fmt::format("{:.1f} million", millions),
      fmt::format("{}, {}", name_of(network), name_of(network.activation)));
}

Html deformations_section(const SavedRun& run) {
  if (!run.data || run.data->train.is_table()) return {};
  const std::string_view caption =
      run.recipe.deformation.enabled
          ? "The first training images: each as it is, and then as the first epochs see it."
          : "This run had no deformation, so every epoch saw these first training images as they are.";
  return Html() << "<section id='deformed'><h2>Deformed samples</h2><p>" << caption
                << "</p><div class='sheet ink'>"
                << image(deformation_sheet(run.recipe, *run.data, sheet_rows, sheet_columns),
                         "Deformed samples")
                << "</div></section>\n";
}

Html weights_section(const Model& model) {
  const int units = model.network().outputs(0);
  return Html() << "<section id='weights'><h2>First-layer weights</h2><p>The "
                << std::min(units, sheet_rows * sheet_columns) << " strongest of " << units
                << " units, each on its own scale. Dark is positive.</p><div class='sheet'>"
                << image(weight_sheet(model, sheet_rows, sheet_columns), "First-layer weights")
                << "</div></section>\n";
}

}  // namespace

std::string run_page(const SavedRun& run) {
  Html html;
  html << "<dl class='facts'>";
  if (run.data) html << evaluation_facts(run);
  html << training_facts(run) << size_fact(run.model.network()) << "</dl>\n" << curves_section(run);
  if (run.data) html << (run.model.is_regression() ? regression_sections(run) : class_sections(run));
  if (run.model.input_kind() != InputKind::table) {
    html << "<div class='pair'>" << deformations_section(run) << weights_section(run.model) << "</div>";
  } else if (run.data) {
    html << importance_section(run);
  }
  html << "<section id='repeat'><h2>To repeat this run</h2><pre id='command'>" << run.command << "</pre>"
       << "<details><summary>Every setting, as in recipe.json</summary><pre>" << run.recipe.to_json()
       << "</pre></details></section>\n";
  const std::string title =
      run.data ? fmt::format("{} on {}", run.recipe.name, run.data->name) : run.recipe.name;
  return document("run report", printable(title), run.notes, html);
}

}  // namespace perceptile::report
