// The flags that say which data to read, and how.
#pragma once

#include "inputs.hpp"
#include "options.hpp"

namespace perceptile::app {

inline constexpr const char* data_help = "mnist, sample, a folder of IDX files, or an IDX file of images";

inline CLI::Option* add_data(CLI::App& command, DataFlags& flags, const char* flag = "--data") {
  CLI::Option* source = add_path(command, flag, flags.source, "NAME|PATH", data_help);
  add_path(command, "--labels", flags.labels, "PATH", "The labels, if they cannot be found by their name");
  return source;
}

}  // namespace perceptile::app
