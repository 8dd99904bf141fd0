// Every command but `train`.
#include "commands.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/chosen_device.hpp"
#include "common/console.hpp"
#include "io/load.hpp"
#include "io/output_file.hpp"
#include "io/png.hpp"
#include "predict_output.hpp"
#include "run/ensemble.hpp"
#include "util/numbers.hpp"

namespace perceptile::app {
namespace {

Averaging averaging_of(const EnsembleFlags& flags) {
  Averaging averaging;
  if (flags.average) averaging.count = parse_number<int>("--average", *flags.average);
  if (averaging.count < 0) throw Error(fmt::format("--average must be at least 0, not {}", averaging.count));
  if (flags.seed) averaging.seed = parse_number<std::uint64_t>("--seed", *flags.seed);
  return averaging;
}

Ensemble load_ensemble(const EnsembleFlags& flags, const Averaging& averaging) {
  Ensemble ensemble = Ensemble::load(flags.models);
  if (flags.precision) ensemble.set_precision(*flags.precision);
  if (averaging.count > 0 && ensemble.first().input_kind() == InputKind::table)
    throw Error("--average: the model takes the rows of a table, which cannot be deformed");
  return ensemble;
}

/// As in `--model a.safetensors b.safetensors photo.jpg`, which a shell makes of a pattern.
void take_further_models(PredictFlags& flags) {
  const auto first_input = std::ranges::find_if_not(
      flags.files, [](const std::string& file) { return file.ends_with(".safetensors"); });
  if (first_input == flags.files.end()) throw Error("name the files to read, after the models; see --help");
  flags.ensemble.models.insert(flags.ensemble.models.end(), flags.files.begin(), first_input);
  flags.files.erase(flags.files.begin(), first_input);
}

void check_show(const PredictFlags& flags, const Model& model) {
  if (model.input_kind() == InputKind::table)
    throw Error("--show: the model takes the rows of a table, so there is nothing to draw");
  const auto is_shown = [&](const std::string& input) { return is_same_file(input, flags.show); };
  if (std::ranges::all_of(flags.files, is_shown))
    throw Error(fmt::format("--show {} would overwrite the input", flags.show));
  check_output("--show", flags.show, png_signature);
}

}  // namespace

Dataset load_data(const DataFlags& flags, const Model* model, bool groups_wanted) {
  StatusLine status;
  std::string current_url;
  LoadOptions options = load_options(flags);
  options.note = [&](const std::string& text) { status.say(fmt::format("note: {}", text)); };
  options.progress = [&](const DownloadProgress& download) {
    if (download.url != current_url) status.say(fmt::format("downloading {}", download.url));
    current_url = download.url;
    if (!status.due()) return;
    const auto received = static_cast<double>(download.received);
    const double share = download.total > 0 ? received / static_cast<double>(download.total) : 0;
    status.show(share, fmt::format("{:.1f} MB", received / 1e6));
  };
  options.model = model;
  return load_dataset(flags.source, options, groups_wanted);
}

EvalResult eval(const EvalFlags& flags) {
  const Averaging averaging = averaging_of(flags.ensemble);
  const Ensemble ensemble = load_ensemble(flags.ensemble, averaging);
  const Holdout holdout = flags.held_out ? ensemble.shared_holdout() : Holdout{};
  const Device device = chosen_device(flags.device);
  const Model reader = flags.held_out ? for_training_data(ensemble.first()) : ensemble.first();
  Dataset data = load_data(flags.data, &reader, flags.held_out);
  if (flags.held_out) data = ensemble.held_out(data, holdout);
  say(fmt::format("device  {} ({})", device.name(), device.description()));
  const char* usual_split = data.test ? "test" : "train";
  return {.device = device.name(),
          .data = data.name,
          .split = flags.held_out ? "holdout" : usual_split,
          .models = ensemble.files,
          .average = averaging.count,
          .class_names = ensemble.committee.class_names(),
          .evaluation = evaluate(ensemble.committee, data, device, averaging)};
}

PredictResult predict(PredictFlags flags, bool json) {
  if (json && flags.csv) throw Error("--csv and --json both go to standard output; choose one");
  take_further_models(flags);
  const Averaging averaging = averaging_of(flags.ensemble);
  const Ensemble ensemble = load_ensemble(flags.ensemble, averaging);
  const bool shows = !flags.show.empty();
  if (shows) check_show(flags, ensemble.first());
  if (flags.probabilities && ensemble.first().is_regression())
    throw Error("--probabilities: the model is a regression, and has no classes");
  LoadOptions reading = load_options(flags.reading);
  reading.note = note;
  reading.model = &ensemble.first();
  const PredictOptions options{
      .device = chosen_device(flags.device),
      .averaging = averaging,
      .format = choose_format(ensemble.committee, ensemble.files, flags.framing, note),
      .reading = reading,
      .probabilities = flags.probabilities,
      .images_to_keep = shows ? report::max_predictions_on_sheet : 0};

  using Style = PredictionPrinter::Style;
  const std::vector<PredictInput> inputs = list_inputs(flags.files, flags.show);
  PredictionPrinter printer(json        ? Style::json
                            : flags.csv ? Style::csv
                                        : Style::text,
                            ensemble.first(), inputs, flags.probabilities);
  PredictResult result =
      predict_files(ensemble.committee, inputs, options, [&](const Prediction& prediction) {
        if (!prediction.error.empty()) say(fmt::format("perceptile: {}", prediction.error));
        printer.add(prediction);
      });
  if (shows) report::write_prediction_sheet(ensemble.first(), result, flags.show);
  if (shows && result.count > report::max_predictions_on_sheet)
    note(fmt::format("{} shows the first {}", flags.show, report::max_predictions_on_sheet));
  printer.finish();
  return result;
}

report::RunReport write_report(const ReportFlags& flags) {
  report::RunReport result = report::write_run_report(flags.folders, flags.data, flags.out, load_data);
  std::ranges::for_each(result.notes, note);
  return result;
}

InspectResult inspect(const DataFlags& flags) {
  if (is_model_file(flags.source)) return Model::load(flags.source);
  return load_data(flags);
}

report::DeformationSheet deform(const DeformFlags& flags) {
  check_output("-o", flags.out, png_signature);
  Recipe recipe = load_recipe(flags.recipe);
  if (flags.seed) recipe.seed = parse_number<std::uint64_t>("--seed", *flags.seed);
  return report::write_deformation_sheet(recipe, load_data(flags.data), flags.out);
}

}  // namespace perceptile::app
