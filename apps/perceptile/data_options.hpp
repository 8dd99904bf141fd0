// The flags that say which data to read, and how.
#pragma once

#include "common/options.hpp"
#include "inputs.hpp"

namespace perceptile::app {

inline constexpr const char* data_help =
    "mnist, fashion-mnist, sample, a folder, or an IDX, CSV, text or NumPy file";

/// Each settles something that a file can leave in doubt.
inline void add_reading(CLI::App& command, DataFlags& flags) {
  add_setting(command, "--label-column", flags.label_column, "COLUMN",
              "first, last, none, a name, or a number from 1");
  add_setting(command, "--group-column", flags.group_column, "COLUMN",
              "The groups' column, which is no feature: a name, first, last, or a number from 1");
  add_setting(command, "--shape", flags.shape, "HxW|features", "What the rows of a table are");
  add_setting(command, "--range", flags.range, "BACKGROUND:INK", "The values of no ink and of full ink");
  add_setting(command, "--header", flags.header, "N", "How many lines stand above a table's data");
  add_setting(command, "--decimal", flags.decimal, "point|comma", "A table's decimal mark");
  add_setting(command, "--transposed", flags.transposed, "yes|no",
              "Whether images are stored column by column, as EMNIST's are");
}

inline CLI::Option* add_data(CLI::App& command, DataFlags& flags, const char* flag = "--data") {
  CLI::Option* source = add_path(command, flag, flags.source, "NAME|PATH", data_help);
  add_path(command, "--labels", flags.labels, "PATH", "The labels, if they cannot be found by their name");
  add_path(command, "--groups", flags.groups, "PATH",
           "Each training sample's group; a holdout takes whole groups");
  add_reading(command, flags);
  return source;
}

}  // namespace perceptile::app
