#include "report/page.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "report/chart.hpp"

namespace perceptile::report {
namespace {

constexpr char style[] =
#include "style.inc"
    ;
constexpr int sheet_rows = 8, sheet_columns = 12;

Html summary(const Page& page) {
  Html html;
  html << "<header><small>Perceptile run report</small><h1>" << page.title << "</h1></header>\n";
  for (const std::string& note : page.notes) html << "<p class='note'>" << note << "</p>\n";
  html << "<dl class='facts'>";
  for (const Fact& fact : page.facts) {
    html << "<div><dt>" << fact.name << "</dt><dd><b>" << fact.value << "</b> <small>" << fact.detail
         << "</small></dd></div>\n";
  }
  return html << "</dl>\n";
}

Html curves_section(const Page& page) {
  if (page.history.empty()) return {};
  const auto curve = [&](const char* name, auto EpochStats::* field, double factor) {
    Curve result{.name = name, .values = {}};
    for (const EpochStats& epoch : page.history)
      result.values.push_back(factor * static_cast<double>(epoch.*field));
    return result;
  };
  const bool as_share = page.train_count > 0;
  const double per_error = as_share ? 100 / static_cast<double>(page.train_count) : 1;
  const auto held_out = static_cast<double>(page.holdout_count);
  const double per_validation_error = as_share && held_out > 0 ? 100.0 / held_out : per_error;
  const bool brief = page.history.back().train_seconds < 1;
  return Html() << "<section id='curves'><h2>Training</h2><div class='charts'>"
                << draw(
                       {.title = "Errors",
                        .unit = as_share ? "%" : "",
                        .curves = {curve("training", &EpochStats::train_errors, per_error),
                                   curve("validation", &EpochStats::validation_errors, per_validation_error)},
                        .logarithmic = true,
                        .marked_epoch = page.best_epoch})
                << draw({.title = "Loss",
                         .unit = "",
                         .curves = {curve("training", &EpochStats::train_loss, 1)},
                         .logarithmic = true,
                         .marked_epoch = page.best_epoch})
                << draw({.title = "Time for an epoch",
                         .unit = brief ? " ms" : " s",
                         .curves = {curve("training", &EpochStats::train_seconds, brief ? 1000 : 1)}})
                << "</div><p>Training figures are taken on the samples as they are trained on, with any "
                   "deformation. "
                   "The dashed line is the epoch whose model was kept.</p></section>\n";
}

Html deformations_section(const Page& page) {
  if (page.data == nullptr || page.data->train.is_table()) return {};
  const std::string_view caption =
      page.recipe.deformation.enabled
          ? "The first training images: each as it is, and then as the first epochs see it."
          : "This run had no deformation, so every epoch saw these first training images as they are.";
  return Html() << "<section id='deformed'><h2>Deformed samples</h2><p>" << caption
                << "</p><div class='sheet ink'>"
                << image(deformation_sheet(page.recipe, *page.data, sheet_rows, sheet_columns),
                         "Deformed samples")
                << "</div></section>\n";
}

/// A table's features are standardised, so their weights can be compared.
Html feature_weights(const Model& model) {
  constexpr std::size_t max_features = 30;
  const std::size_t inputs = model.features().size();
  const std::span<const float> weights = model.parameters().first(model.network().bias_offset(0));
  std::vector<std::pair<double, std::size_t>> sizes(inputs);
  for (std::size_t i = 0; i < weights.size(); ++i) {
    sizes[i % inputs] = {sizes[i % inputs].first + std::abs(weights[i]) / model.network().outputs(0),
                         i % inputs};
  }
  std::ranges::sort(sizes, std::greater{});
  sizes.resize(std::min(inputs, max_features));

  Html html;
  html << "<p>The " << sizes.size() << " of " << inputs << " features whose weights are largest.</p>"
       << "<div class='scroll'><table class='list'><tr><th>Feature</th><th>Mean size</th></tr>\n";
  for (const auto& [size, feature] : sizes) {
    const std::string& name = model.features()[feature].name;
    html << "<tr><td>" << (name.empty() ? fmt::format("feature {}", feature + 1) : name) << "</td><td>"
         << size << "</td></tr>\n";
  }
  return html << "</table></div>";
}

Html weights_section(const Model& model) {
  Html html;
  html << "<section id='weights'><h2>First-layer weights</h2>";
  if (model.input_kind() == InputKind::table) return html << feature_weights(model) << "</section>\n";
  const int units = model.network().outputs(0);
  return html << "<p>The " << std::min(units, sheet_rows * sheet_columns) << " strongest of " << units
              << " units, each on its own scale. Dark is positive.</p><div class='sheet'>"
              << image(weight_sheet(model, sheet_rows, sheet_columns), "First-layer weights")
              << "</div></section>\n";
}

}  // namespace

std::string to_html(const Page& page) {
  Html html;
  html << "<!DOCTYPE html>\n<html lang='en'><head><meta charset='utf-8'>\n"
          "<meta name='generator' content='Perceptile'>\n"
          "<meta http-equiv='Content-Security-Policy' content=\"default-src 'none'; img-src data:; style-src "
          "'unsafe-inline'\">\n"
          "<meta name='viewport' content='width=device-width, initial-scale=1'>\n<title>"
       << page.title << "</title>\n<style>\n"
       << style << "</style></head>\n<body>" << summary(page) << curves_section(page);
  if (page.tested != nullptr) {
    html << "<div class='test'>" << confusion_section(*page.model, page.scored)
         << misread_section(*page.model, *page.tested, page.scored) << "</div>";
  }
  html << "<div class='pair'>" << deformations_section(page) << weights_section(*page.model) << "</div>"
       << "<section id='repeat'><h2>To repeat this run</h2><pre id='command'>" << page.command << "</pre>"
       << "<details><summary>Every setting, as in recipe.json</summary><pre>" << page.recipe.to_json()
       << "</pre></details></section>\n</body></html>\n";
  return html.source();
}

}  // namespace perceptile::report
