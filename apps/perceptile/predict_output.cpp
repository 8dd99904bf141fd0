// The result of `predict` as text, CSV and JSON.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>

#include "common/console.hpp"
#include "common/json_document.hpp"
#include "output.hpp"

namespace perceptile::app {
namespace {

std::string source_of(const Prediction& prediction) {
  return prediction.row == 0 ? prediction.file : fmt::format("{}:{}", prediction.file, prediction.row);
}

}  // namespace

std::string to_text(const PredictResult& result) {
  constexpr std::size_t widest_column = 60;
  std::size_t width = 0;
  for (const Prediction& prediction : result.predictions)
    width = std::max(width, source_of(prediction).size());
  const auto spell = [&](const Guess& guess) {
    return fmt::format("{} ({:.1f}%)", result.class_names[guess.label], 100.0 * guess.confidence);
  };
  std::string text;
  for (const Prediction& prediction : result.predictions) {
    std::string verdict = prediction.error.empty() ? "blank" : "unreadable";
    if (const auto& guesses = prediction.guesses) {
      verdict =
          spell(guesses->front()) + (guesses->back().label < 0 ? "" : "  second " + spell(guesses->back()));
    }
    text += line("{:{}}  {}", source_of(prediction), std::min(width, widest_column), verdict);
  }
  return text;
}

std::string to_csv(const PredictResult& result) {
  const std::vector<Prediction>& all = result.predictions;
  const bool one_table = std::ranges::all_of(
      all, [&](const Prediction& one) { return one.row > 0 && one.file == all.front().file; });
  const bool has_ids = one_table && !result.ids.values.empty();
  std::string text =
      (has_ids && !result.ids.name.empty() ? csv_cell(result.ids.name) : "ImageId") + ",Label\n";
  for (const Prediction& one : all) {
    const std::string place = one_table ? std::to_string(one.row) : source_of(one);
    text += csv_cell(has_ids ? result.ids.values.at(one.row - 1) : place) + ',';
    text += (one.guesses ? csv_cell(result.class_names[one.guesses->front().label]) : "") + '\n';
  }
  return text;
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

}  // namespace perceptile::app
