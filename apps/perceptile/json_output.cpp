#include <cmath>
#include <utility>
#include <variant>

#include "common/json_document.hpp"
#include "engine/recipe_names.hpp"
#include "members_summary.hpp"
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
          {"activation", name_of(activation_names, network.activation)},
          {"loss", name_of(loss_names, network.loss)},
          {"input",
           {{"height", input.height},
            {"width", input.width},
            {"scale", input.scale},
            {"offset", input.offset},
            {"padding", input.padding},
            {"deskew", input.deskew},
            {"ink_width", input.ink_width},
            {"interpolation", name_of(interpolation_names, input.interpolation)}}},
          {"class_names", model.class_names()},
          {"recipe", recipe_of(model)}};
}

Json fold_of(const Holdout& holdout) { return holdout.count > 0 ? Json(holdout.fold) : Json(); }

Json json_of(const MembersSummary& summary) {
  Json members = Json::array();
  for (const MemberResult& member : summary.members) {
    members.push_back({{"folder", member.folder},
                       {"recipe", member.recipe.name},
                       {"seed", member.recipe.seed},
                       {"fold", fold_of(member.recipe.holdout)},
                       {"best_epoch", member.best ? Json(member.best->epoch) : Json()},
                       {"errors", member.errors}});
    if (summary.by_group) members.back()["count"] = member.count;
  }
  const std::optional<std::int64_t> count = summary.count();
  const auto if_comparable = [&](auto errors) { return count ? Json(errors) : Json(); };
  Json json{{"format_version", summary.by_group ? newest_summary_version : 1},
            {"data", summary.data},
            {"split", summary.split},
            {"count", count ? Json(*count) : Json()},
            {"members", members},
            {"mean", if_comparable(summary.mean())},
            {"lowest", if_comparable(summary.lowest())},
            {"highest", if_comparable(summary.highest())},
            {"committee", summary.committee ? Json(*summary.committee) : Json()}};
  if (summary.by_group) {
    const auto [lowest, highest] = summary.rate_range();
    json.update({{"error_rate", summary.error_rate()}, {"lowest_rate", lowest}, {"highest_rate", highest}});
  }
  return json;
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
                   {"engine", name_of(engine_names, result.engine)},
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
                   {"fold", fold_of(result.holdout)},
                   {"test_errors", test ? Json(test->errors) : Json()},
                   {"test_count", test ? Json(test->count) : Json()},
                   {"model", result.model}});
}

std::string to_json(const MembersSummary& summary) { return document(json_of(summary)); }

std::string to_json(const MembersResult& result) {
  Json json{{"folder", result.folder}, {"finished", result.missing.empty()}, {"missing", result.missing}};
  if (result.summary) json.update(json_of(*result.summary));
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

std::string to_json(const ReportResult& result) {
  return document({{"file", result.file},
                   {"errors", result.errors ? Json(*result.errors) : Json()},
                   {"count", result.count ? Json(*result.count) : Json()}});
}

std::string to_json(const InspectResult& result) {
  return document(std::visit([](const auto& subject) { return json_of(subject); }, result));
}

std::string to_json(const DeformResult& result) {
  return document({{"file", result.file}, {"rows", result.rows}, {"columns", result.columns}});
}

std::string error_to_json(std::string_view message) { return document({{"error", message}}); }

}  // namespace perceptile::app
