// Permutation importance: how much worse the answers get when each row takes one feature from another row.
// Only that feature's share of the first layer is worked out again, so the cost is linear in the table's
// width.
#include "report/importance.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "model/features.hpp"
#include "model/samples.hpp"
#include "reference/activation.hpp"
#include "reference/random.hpp"
#include "train/classes.hpp"
#include "train/ensemble_scores.hpp"

namespace perceptile::report {
namespace {

/// Layers [first, end) as a net of their own, whose scores are the last one's summed inputs.
Model layers_of(const Model& model, int first, int end) {
  const Network& whole = model.network();
  const Network part{.widths = {whole.widths.begin() + first, whole.widths.begin() + end + 1},
                     .activation = whole.activation};
  const auto parameters = model.parameters().subspan(whole.weight_offset(first), part.parameter_count());
  return {part,
          {parameters.begin(), parameters.end()},
          plain_input(part.inputs()),
          numbered_classes(part.classes())};
}

struct Effort {
  std::size_t rows = 0;
  std::size_t shuffles = 0;
};

/// As many rows as a fixed number of multiply-adds pays for. Few rows are shuffled several times.
Effort effort_for(const Model& model, std::size_t count) {
  constexpr std::size_t budget = 8'000'000'000, cost_of_unit = 50, max_inputs = 1 << 24;
  constexpr std::size_t min_trials = 32, max_trials = 5000, max_shuffles = 20;
  const Network& network = model.network();
  const std::size_t first_layer = network.weight_offset(1);
  const std::size_t units = std::accumulate(network.widths.begin() + 1, network.widths.end(), std::size_t{0});
  const std::size_t cost_of_trial =
      model.features().size() * (network.parameter_count() - first_layer + cost_of_unit * units) +
      first_layer;
  const std::size_t trials = std::clamp(budget / cost_of_trial, min_trials, max_trials);
  const std::size_t rows = std::min({count, trials, std::max(min_trials, max_inputs / network.inputs())});
  return {.rows = rows, .shuffles = std::min({trials / rows, max_shuffles, rows - 1})};
}

/// Sums over rows.
struct Misses {
  double rows = 0;
  double errors = 0;
  /// Of a classifier's confidences, which unlike log-loss no single row can dominate; or of the standardised
  /// targets, as a mean over them.
  double squares = 0;
};

/// Some of a split's rows, in a fixed random order, and the model's answers to changed copies of them.
class Experiment {
 public:
  Experiment(const SavedRun& run, std::size_t rows)
      : model_(&run.model), first_layer_(layers_of(run.model, 0, 1)) {
    const int layers = run.model.network().layers();
    if (layers > 1) other_layers_ = layers_of(run.model, 1, layers);
    std::vector<std::size_t> chosen(rows);
    for (std::uint32_t i = 0; i < rows; ++i)
      chosen[i] = reference::shuffled(0, 0, static_cast<std::uint32_t>(run.scored().count()), i);
    split_ = subset(run.scored(), chosen);
    inputs_ = run.model.inputs_for(split_);
    if (!run.model.is_regression()) labels_ = labels_in(run.model.class_names(), *run.data, split_);
  }

  /// The misses with each feature shuffled in turn, and last with none. In shuffle s, a row takes the feature
  /// from s rows further on, so never from itself.
  [[nodiscard]] std::vector<Misses> run(std::size_t shuffles) const {
    constexpr std::size_t max_values_at_once = 1 << 18;
    const Network& network = model_->network();
    const std::size_t width = network.inputs();
    const std::size_t block =
        std::max<std::size_t>(max_values_at_once / std::ranges::max(std::span(network.widths).subspan(1)), 1);
    const std::vector<Feature>& features = model_->features();
    std::vector<Misses> misses(features.size() + 1);
    for (std::size_t first = 0; first < split_.count(); first += block) {
      const std::size_t rows = std::min(block, split_.count() - first);
      const std::vector<float> sums =
          first_layer_.scores(std::span(inputs_).subspan(first * width, rows * width));
      add_misses(misses.back(), sums, first);
      std::size_t input = 0;
      for (std::size_t k = 0; k < features.size(); input += features[k++].inputs()) {
        for (std::size_t shift = 1; shift <= shuffles; ++shift)
          add_misses(misses[k], with_exchange(sums, first, shift, input, features[k].inputs()), first);
      }
    }
    return misses;
  }

 private:
  /// The first layer's `sums` for the rows from `first_row` on, had some inputs come from `shift` rows later.
  [[nodiscard]] std::vector<float> with_exchange(std::vector<float> sums, std::size_t first_row,
                                                 std::size_t shift, std::size_t first_input,
                                                 std::size_t inputs) const {
    const std::size_t width = model_->network().inputs();
    const std::size_t units = model_->network().outputs(0);
    const std::span<const float> weights = first_layer_.parameters();
    for (std::size_t row = 0; row < sums.size() / units; ++row) {
      const float* before = &inputs_[(first_row + row) * width];
      const float* after = &inputs_[(first_row + row + shift) % split_.count() * width];
      for (std::size_t input = first_input; input < first_input + inputs; ++input) {
        const float change = after[input] - before[input];
        if (change == 0) continue;
        for (std::size_t unit = 0; unit < units; ++unit)
          sums[row * units + unit] += weights[unit * width + input] * change;
      }
    }
    return sums;
  }

  [[nodiscard]] std::vector<float> scores_from(const std::vector<float>& sums) const {
    if (!other_layers_) return sums;
    std::vector<float> hidden(sums.size());
    reference::activation_forward(std::ssize(sums), model_->network().activation, sums.data(), hidden.data());
    return other_layers_->scores(hidden);
  }

  void add_misses(Misses& misses, const std::vector<float>& sums, std::size_t first_row) const {
    const std::size_t outputs = model_->network().classes();
    EnsembleScores answers(sums.size() / model_->network().outputs(0), outputs);
    answers.add(*model_, scores_from(sums));
    for (std::size_t row = 0; row < answers.samples(); ++row) {
      ++misses.rows;
      if (model_->is_regression()) {
        for (std::size_t k = 0; k < outputs; ++k) {
          const double miss =
              (answers.value(row, k) - split_.targets[k][first_row + row]) / model_->targets()[k].deviation;
          misses.squares += miss * miss / static_cast<double>(outputs);
        }
        continue;
      }
      const std::int32_t label = labels_[first_row + row];
      if (answers.guesses(row)[0].label != label) ++misses.errors;
      for (std::size_t k = 0; k < outputs; ++k) {
        const double miss = answers.confidence(row, k) - (std::cmp_equal(k, label) ? 1 : 0);
        misses.squares += miss * miss;
      }
    }
  }

  const Model* model_;
  Model first_layer_;
  std::optional<Model> other_layers_;
  Split split_;
  std::vector<float> inputs_;
  std::vector<std::int32_t> labels_;
};

/// The Brier score, or the RMSE: in a single target's units, and otherwise in standard deviations.
double loss_of(const Model& model, const Misses& misses) {
  const double mean = misses.squares / misses.rows;
  if (!model.is_regression()) return mean;
  return std::sqrt(mean) * (model.targets().size() == 1 ? model.targets().front().deviation : 1.0);
}

Html ranking(const Model& model, const std::vector<Misses>& misses) {
  constexpr std::size_t max_features = 30;
  const Misses& unshuffled = misses.back();
  const auto rise = [&](std::size_t k) { return loss_of(model, misses[k]) - loss_of(model, unshuffled); };
  std::vector<std::size_t> order(model.features().size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, rise);
  order.resize(std::min(order.size(), max_features));

  const double largest = rise(order.front());
  Html rows;
  for (const std::size_t k : order) {
    const std::string& known = model.features()[k].name;
    const std::string name = known.empty() ? fmt::format("feature {}", k + 1) : known;
    const std::string effect = to_resolution(rise(k), std::abs(largest) / 1000);
    Html bar;
    bar << "<div class='bar' style='--share:" << (rise(k) > 0 ? std::round(100 * rise(k) / largest) / 100 : 0)
        << "'></div>";
    const double more_errors = misses[k].errors / misses[k].rows - unshuffled.errors / unshuffled.rows;
    rows << (model.is_regression() ? table_row(name, effect, bar)
                                   : table_row(name, effect, bar, fmt::format("{:.1f}", 100 * more_errors)));
  }
  Html html;
  if (order.size() < model.features().size())
    html << "<p>The first " << order.size() << " of " << model.features().size() << " features.</p>";
  if (!model.is_regression())
    return html << list_table({"Feature", "Rise in Brier score", "", "Rise in error, in points"}, rows);
  return html << list_table(
             {"Feature",
              model.targets().size() == 1 ? "Rise in RMSE" : "Rise in RMSE, in standard deviations", ""},
             rows);
}

}  // namespace

Html importance_section(const SavedRun& run) {
  const std::size_t count = run.scored().count();
  if (count < 2) return {};
  const Effort effort = effort_for(run.model, count);
  Html html;
  html << "<section id='features'><h2>Features by their effect</h2><p>How much worse the model does when one "
          "column is shuffled among "
       << (effort.rows < count ? fmt::format("{} of the", effort.rows) : "all") << " " << count
       << " scored rows. Columns that say the same thing share their effect.";
  if (run.role == Role::training)
    html << " The net trained on these rows, so what it learnt by heart counts too.";
  return html << "</p>" << ranking(run.model, Experiment(run, effort.rows).run(effort.shuffles))
              << "</section>\n";
}

}  // namespace perceptile::report
