// Which data to read, and how, as the program's flags and a run's record spell it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "perceptile/io.hpp"

namespace perceptile {

struct DataFlags {
  std::string source = "mnist";
  std::string labels{};
  std::string groups{};
  std::string test{};
  std::string validation{};
  std::optional<std::string> label_column{}, group_column{}, shape{}, range{}, header{}, decimal{},
      transposed{}, ignore{}, task{};
  bool extrapolate = false;
  bool new_head = false;
};

/// The options have no callbacks. An Error names the flag.
LoadOptions load_options(const DataFlags& flags);

/// Its message, and the flag that settles whether rows are pictures.
std::string with_shape_advice(const InputMismatch& mismatch);

/// A data set's name, with a warning if its figures could be taken for MNIST's.
std::string data_label(std::string_view name);

}  // namespace perceptile
