#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/predict.hpp"

namespace perceptile::app {

/// Prints predictions as they come, so that memory does not grow with their number.
class PredictionPrinter {
 public:
  enum class Style : std::uint8_t { text, csv, json };

  PredictionPrinter(Style style, const Model& model, std::span<const PredictInput> inputs,
                    bool probabilities);

  void add(const Prediction& prediction);
  void finish();

 private:
  void add_text(const Prediction& prediction);
  void add_csv_header(std::string_view id_name);
  void add_csv(const Prediction& prediction);
  void add_json(const Prediction& prediction);

  Style style_;
  bool regression_;
  bool probabilities_;
  bool one_input_;
  std::size_t longest_file_ = 0;
  std::vector<std::string> names_;  ///< of the classes or targets, spelt for the style
  bool first_ = true;
  std::string pending_;
};

}  // namespace perceptile::app
