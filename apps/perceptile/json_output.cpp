#include <cmath>
#include <utility>
#include <variant>

#include "common/json_document.hpp"
#include "output.hpp"

namespace perceptile::app {
namespace {

Json json_of(const Dataset& data) {
  Json splits = Json::array();
  const auto add = [&](const char* name, const Split& split) {
    splits.push_back({{"name", name},
                      {"count", split.count()},
                      {"height", split.height},
                      {"width", split.width},
                      {"classes", data.class_names.size()},
                      {"digest", split.digest()}});
  };
  add("train", data.train);
  if (data.test) add("test", *data.test);
  return {{"kind", "data"}, {"name", data.name}, {"class_names", data.class_names}, {"splits", splits}};
}

/// Passed through Recipe, since a model's metadata may hold any text.
Json recipe_of(const Model& model) {
  try {
    return Json::parse(Recipe::from_json(model.recipe_json()).to_json());
  } catch (const Error&) {
    return nullptr;
  }
}

Json json_of(const Model& model) {
  const Network& network = model.network();
  const InputMapping& input = model.input();
  return {{"kind", "model"},
          {"widths", network.widths},
          {"parameters", network.parameter_count()},
          {"activation", name_of(network.activation)},
          {"loss", name_of(network.loss)},
          {"input",
           {{"height", input.height},
            {"width", input.width},
            {"scale", input.scale},
            {"offset", input.offset},
            {"padding", input.padding},
            {"deskew", input.deskew},
            {"ink_width", input.ink_width},
            {"interpolation", name_of(input.interpolation)}}},
          {"class_names", model.class_names()},
          {"recipe", recipe_of(model)}};
}

}  // namespace

std::string to_json(const TrainResult& result) {
  const auto& best = result.best;
  const auto& test = result.test;
  Json kernels = Json::array();
  for (const OutsideKernel& one : result.kernels) {
    kernels.push_back(
        {{"file", one.file}, {"name", one.kernel.descriptor().name}, {"launches", one.kernel.launches()}});
  }
  return document({{"device", result.device},
                   {"engine", name_of(result.engine)},
                   {"kernels", kernels},
                   {"data", result.data},
                   {"finished", result.signal == 0},
                   {"epochs", result.epochs},
                   {"train_seconds", result.train_seconds},
                   {"wall_seconds", result.wall_seconds},
                   {"us_per_sample", result.us_per_sample()},
                   {"train_count", result.train_count},
                   {"best_epoch", best ? Json(best->epoch) : Json()},
                   {"validation_errors", best ? Json(best->validation_errors) : Json()},
                   {"validation_count", result.validation_count()},
                   {"fold", result.holdout.count > 0 ? Json(result.holdout.fold) : Json()},
                   {"test_errors", test ? Json(test->errors) : Json()},
                   {"test_count", test ? Json(test->count) : Json()},
                   {"model", result.model}});
}

std::string to_json(const MembersResult& result) {
  Json json{{"folder", result.folder}, {"finished", result.missing.empty()}, {"missing", result.missing}};
  if (result.summary) json.update(Json::parse(result.summary->to_json()));
  return document(json);
}

std::string to_json(const EvalResult& result) {
  return document({{"device", result.device},
                   {"data", result.data},
                   {"split", result.split},
                   {"models", result.models},
                   {"average", result.average},
                   {"errors", result.evaluation.errors},
                   {"top_two_errors", result.evaluation.top_two_errors},
                   {"count", result.evaluation.count},
                   {"class_names", result.class_names},
                   {"confusion", result.evaluation.confusion}});
}

std::string to_json(const PredictResult& result) {
  Json list = Json::array();
  for (const Prediction& prediction : result.predictions) {
    Json entry{{"file", prediction.file}};
    if (prediction.row > 0) entry["row"] = prediction.row;
    const auto add = [&](const char* label, const char* confidence, const Guess& guess) {
      entry[label] = guess.label < 0 ? Json() : Json(result.class_names[guess.label]);
      entry[confidence] = guess.label < 0 ? Json() : Json(std::round(1e6 * guess.confidence) / 1e6);
    };
    const Guesses guesses = prediction.guesses.value_or(Guesses{});
    add("label", "confidence", guesses[0]);
    add("second", "second_confidence", guesses[1]);
    if (!prediction.error.empty()) {
      entry["error"] = prediction.error;
    } else if (!prediction.guesses) {
      entry["blank"] = true;
    }
    list.push_back(std::move(entry));
  }
  return document(list);
}

std::string to_json(const report::RunReport& result) {
  return document({{"file", result.file},
                   {"errors", result.errors ? Json(*result.errors) : Json()},
                   {"count", result.count ? Json(*result.count) : Json()}});
}

std::string to_json(const InspectResult& result) {
  return document(std::visit([](const auto& subject) { return json_of(subject); }, result));
}

std::string to_json(const report::DeformationSheet& result) {
  return document({{"file", result.file}, {"rows", result.rows}, {"columns", result.columns}});
}

std::string error_to_json(std::string_view message) { return document({{"error", message}}); }

}  // namespace perceptile::app
