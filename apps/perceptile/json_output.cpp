#include <variant>

#include "common/json_document.hpp"
#include "output.hpp"

namespace perceptile::app {
namespace {

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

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
  return {{"kind", "data"},
          {"name", data.name},
          {"task", name_of(data.is_regression() ? Task::regress : Task::classify)},
          {"class_names", data.class_names},
          {"target_names", data.target_names},
          {"feature_names", data.train.feature_names},
          {"splits", splits}};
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
          {"task", name_of(network.task)},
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
  const bool regression = result.is_regression();
  Json json{{"device", result.device},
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
            {"validation_errors", best && !regression ? Json(best->validation_errors) : Json()},
            {"validation_loss", best ? or_null(best->validation_loss) : Json()},
            {"validation_count", result.scored_count()},
            {"validated_on_training_set", result.validation_count == 0},
            {"fold", result.holdout.count > 0 ? Json(result.holdout.fold) : Json()},
            {"test_errors", test && !regression ? Json(test->errors) : Json()},
            {"test_count", test ? Json(test->count) : Json()},
            {"model", result.model}};
  if (regression) {
    json.update({{"validation_rmse", result.scored->rmse()},
                 {"test_rmse", test ? Json(test->rmse()) : Json()},
                 {"test_r2", test ? or_null(test->r2()) : Json()}});
  }
  return document(json);
}

std::string to_json(const MembersResult& result) {
  Json json{{"folder", result.folder}, {"finished", result.missing.empty()}, {"missing", result.missing}};
  if (result.summary) json.update(Json::parse(result.summary->to_json()));
  return document(json);
}

std::string to_json(const EvalResult& result) {
  const Evaluation& scores = result.evaluation;
  Json json{{"device", result.device}, {"data", result.data},       {"split", result.split},
            {"models", result.models}, {"average", result.average}, {"count", scores.count}};
  Json outputs = Json::array();
  for (std::size_t k = 0; k < result.class_names.size(); ++k) {
    Json& one = outputs.emplace_back(Json{{"name", result.class_names[k]}});
    if (scores.is_regression()) {
      one.update({{"rmse", scores.targets[k].rmse}, {"r2", or_null(scores.targets[k].r2)}});
    } else {
      const ClassScore& score = scores.classes[k];
      one.update({{"count", score.count},
                  {"recall", or_null(score.recall())},
                  {"precision", or_null(score.precision())}});
    }
  }
  if (scores.is_regression()) {
    json.update({{"rmse", scores.rmse()}, {"r2", or_null(scores.r2())}, {"targets", outputs}});
  } else {
    json.update({{"errors", scores.errors},
                 {"top_two_errors", scores.top_two_errors},
                 {"log_loss", scores.log_loss},
                 {"class_names", result.class_names},
                 {"classes", outputs},
                 {"confusion", scores.confusion}});
  }
  return document(json);
}

std::string to_json(const report::RunReport& result) {
  const auto with_figures = [](Json json, const report::RunFigures& run) {
    json.update(
        {{"errors", or_null(run.errors)}, {"count", or_null(run.count)}, {"rmse", or_null(run.rmse)}});
    return json;
  };
  if (!result.compares) return document(with_figures({{"file", result.file}}, result.runs.front()));
  Json runs = Json::array();
  for (const report::RunFigures& run : result.runs)
    runs.push_back(with_figures({{"folder", run.folder}}, run));
  return document({{"file", result.file}, {"runs", runs}});
}

std::string to_json(const InspectResult& result) {
  return document(std::visit([](const auto& subject) { return json_of(subject); }, result));
}

std::string to_json(const report::DeformationSheet& result) {
  return document({{"file", result.file}, {"rows", result.rows}, {"columns", result.columns}});
}

std::string error_to_json(std::string_view message) { return document({{"error", message}}); }

}  // namespace perceptile::app
