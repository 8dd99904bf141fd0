// What the commands read.
#pragma once

#include <string>

#include "perceptile/perceptile.hpp"

namespace perceptile::app {

struct DataFlags {
  std::string source = "mnist";
  std::string labels;
  std::string test;
};

/// Loads the data, showing a download's progress and the loader's notes.
Dataset load_data(const DataFlags& flags);
/// A preset by its name, or else a file.
Recipe load_recipe(const std::string& name_or_file);

}  // namespace perceptile::app
