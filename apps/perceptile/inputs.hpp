// What the commands read.
#pragma once

#include <optional>
#include <string>

#include "perceptile/io.hpp"
#include "perceptile/perceptile.hpp"

namespace perceptile::app {

struct DataFlags {
  std::string source = "mnist";
  std::string labels;
  std::string test;
  /// How to read the files, as typed.
  std::optional<std::string> label_column{}, shape{}, range{}, header{}, decimal{}, transposed{};
  std::string groups{};
  std::optional<std::string> group_column{};
};

/// The flags as the library takes them, with no callbacks.
LoadOptions load_options(const DataFlags& flags);
/// Loads the data, showing a download's progress and the loader's notes. Given a `model`, class folders are
/// inverted or not as its training pictures were, and the rest is as in `load_dataset_for`.
Dataset load_data(const DataFlags& flags, const Model* model = nullptr, bool groups_wanted = true);
bool is_preset(const std::string& name);
/// A preset by its name, or else a file.
Recipe load_recipe(const std::string& name_or_file);

}  // namespace perceptile::app
