// The result of `predict` as text, CSV and JSON.
#include "predict_output.hpp"

#include <fmt/compile.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "common/console.hpp"
#include "common/json_document.hpp"
#include "util/display.hpp"

namespace perceptile::app {
namespace {

std::string source_of(const Prediction& prediction) {
  return prediction.row == 0 ? std::string(prediction.file)
                             : fmt::format("{}:{}", prediction.file, prediction.row);
}

double rounded(float confidence) { return std::round(1e6 * confidence) / 1e6; }

}  // namespace

PredictionPrinter::PredictionPrinter(Style style, const Model& model, std::span<const PredictInput> inputs,
                                     bool probabilities)
    : style_(style),
      regression_(model.is_regression()),
      probabilities_(probabilities),
      one_input_(inputs.size() == 1),
      names_(model.class_names()) {
  for (const PredictInput& input : inputs) longest_file_ = std::max(longest_file_, input.file.size());
  if (style == Style::json) return;
  for (std::string& name : names_) name = style == Style::csv ? csv_cell(name) : printable(name);
}

void PredictionPrinter::add(const Prediction& prediction) {
  if (style_ == Style::text) add_text(prediction);
  if (style_ == Style::csv) add_csv(prediction);
  if (style_ == Style::json) add_json(prediction);
  first_ = false;
  constexpr std::size_t max_pending = 1 << 20;
  if (pending_.size() < max_pending) return;
  print_result(pending_);
  pending_.clear();
}

void PredictionPrinter::finish() {
  if (style_ == Style::csv && first_) add_csv_header({});
  if (style_ == Style::json) pending_ += first_ ? "[]\n" : "\n]\n";
  print_result(pending_);
}

void PredictionPrinter::add_text(const Prediction& prediction) {
  constexpr std::size_t widest_column = 60;
  const std::size_t numbered =
      prediction.last_row == 0 ? 0 : fmt::formatted_size("{}:{}", prediction.file, prediction.last_row);
  const auto out = std::back_inserter(pending_);
  fmt::format_to(out, "{:{}}", printable(source_of(prediction)),
                 std::min(std::max(longest_file_, numbered), widest_column));
  const auto add_guess = [&](const char* lead, std::size_t label, float confidence) {
    fmt::format_to(out, "{}{} ({:.1f}%)", lead, names_[label], 100.0 * confidence);
  };
  if (!prediction.error.empty()) pending_ += "  unreadable";
  if (prediction.is_blank()) pending_ += "  blank";
  if (prediction.guesses) {
    const auto& [best, second] = *prediction.guesses;
    add_guess("  ", best.label, best.confidence);
    if (second.label >= 0) add_guess("  second ", second.label, second.confidence);
  }
  for (std::size_t k = 0; k < prediction.probabilities.size(); ++k)
    add_guess(k == 0 ? "  all " : ", ", k, prediction.probabilities[k]);
  for (std::size_t k = 0; k < prediction.values.size(); ++k)
    fmt::format_to(out, "  {} {:.10g}", names_[k], prediction.values[k]);
  pending_ += '\n';
}

void PredictionPrinter::add_csv_header(std::string_view id_name) {
  pending_ += id_name.empty() ? "ImageId" : csv_cell(id_name);
  if (!regression_) pending_ += ",Label";
  if (regression_ || probabilities_) pending_ += fmt::format(",{}", fmt::join(names_, ","));
  pending_ += '\n';
}

void PredictionPrinter::add_csv(const Prediction& prediction) {
  if (first_) add_csv_header(one_input_ ? prediction.id_name : "");
  if (one_input_ && prediction.id != nullptr) {
    pending_ += csv_cell(*prediction.id);
  } else if (one_input_ && prediction.row > 0) {
    pending_ += fmt::format_int(prediction.row).c_str();
  } else {
    pending_ += csv_cell(source_of(prediction));
  }
  if (!regression_) pending_ += ',';
  if (prediction.guesses) pending_ += names_[prediction.guesses->front().label];
  const auto out = std::back_inserter(pending_);
  for (const float probability : prediction.probabilities)
    fmt::format_to(out, FMT_COMPILE(",{}"), probability);
  for (const double value : prediction.values) fmt::format_to(out, FMT_COMPILE(",{}"), value);
  if ((regression_ || probabilities_) && !prediction.guesses && prediction.values.empty())
    pending_.append(names_.size(), ',');
  pending_ += '\n';
}

void PredictionPrinter::add_json(const Prediction& prediction) {
  Json entry{{"file", prediction.file}};
  if (prediction.row > 0) entry["row"] = prediction.row;
  if (prediction.id != nullptr) entry["id"] = *prediction.id;
  const auto add_guess = [&](const char* label, const char* confidence, const Guess& guess) {
    entry[label] = guess.label < 0 ? Json() : Json(names_[guess.label]);
    entry[confidence] = guess.label < 0 ? Json() : Json(rounded(guess.confidence));
  };
  const auto by_name = [&](auto values, auto convert) {
    Json::object_t fields;
    // An ordered object would search all its keys for each new one.
    for (std::size_t k = 0; k < values.size(); ++k) fields.emplace_back(names_[k], convert(values[k]));
    return fields.empty() ? Json() : Json(std::move(fields));
  };
  if (regression_) {
    entry["values"] = by_name(prediction.values, std::identity());
  } else {
    const Guesses guesses = prediction.guesses.value_or(Guesses{});
    add_guess("label", "confidence", guesses[0]);
    add_guess("second", "second_confidence", guesses[1]);
  }
  if (probabilities_)
    entry["probabilities"] = by_name(prediction.probabilities, [](float share) { return share; });
  if (!prediction.error.empty()) entry["error"] = prediction.error;
  if (prediction.is_blank()) entry["blank"] = true;
  // The entry is printed as a list of one, which gives it its indent, and that list's brackets are cut off.
  const std::string list = document(Json::array({std::move(entry)}));
  pending_ += first_ ? '[' : ',';
  pending_.append(list, 1, list.size() - 4);
}

}  // namespace perceptile::app
