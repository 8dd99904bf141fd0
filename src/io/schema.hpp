// The layout that a file must match: that of the training split, or of a model.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "io/labels.hpp"
#include "perceptile/model.hpp"

namespace perceptile {

struct Schema {
  bool table = false;
  int height = 0;
  int width = 0;
  std::vector<Feature> features{};
  InputFormat format{};
  std::optional<Task> task{};  ///< none if the labels are to be found afresh
  std::vector<std::string> class_names{};
  std::vector<std::string> target_names{};

  [[nodiscard]] bool has_categories() const {
    return std::ranges::any_of(features, [](const Feature& feature) { return !feature.categories.empty(); });
  }
};

/// With `new_head`, it says nothing of the labels but where they were.
Schema schema_of(const Model& model, bool new_head = false);
/// `train` must be labelled. If it was read for a `model` of a table, the features are that model's.
Schema schema_of(const Samples& train, const Model* model);

}  // namespace perceptile
