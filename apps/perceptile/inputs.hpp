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
};

/// The flags as the library takes them, with no callbacks.
LoadOptions load_options(const DataFlags& flags);
/// Loads the data, showing a download's progress and the loader's notes. Given a model's `framing`, class
/// folders are inverted or not as its training pictures were.
Dataset load_data(const DataFlags& flags, const std::optional<Framing>& framing = {});
/// A preset by its name, or else a file.
Recipe load_recipe(const std::string& name_or_file);

}  // namespace perceptile::app
