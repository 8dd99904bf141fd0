// What a reader is told about the file at hand.
#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "perceptile/io.hpp"

namespace perceptile {

/// The layout that a file must match: that of the training split, or of a model.
struct Schema {
  bool table = false;
  int height = 0;
  int width = 0;
  std::vector<std::string> feature_names{};
  std::string label_name{};  ///< this and `label_place` are as in Samples
  std::string label_place{};
  bool row_ids = false;      ///< the training split had a column of row ids
  std::string group_name{};  ///< as in Samples
};

struct Reading {
  const LoadOptions* options;
  std::string file{};
  bool labels_elsewhere = false;  ///< the labels have their own file, so no column is guessed
  bool labels_wanted = true;      ///< if not, a column of labels is skipped
  std::optional<Schema> schema{};
  bool groups_wanted = false;    ///< if not, a column of groups is skipped, and may be absent
  const Model* model = nullptr;  ///< the one that the samples are for, if there is one

  void note(const std::string& text) const {
    if (options->note) options->note(fmt::format("{}: {}", file, text));
  }
};

}  // namespace perceptile
