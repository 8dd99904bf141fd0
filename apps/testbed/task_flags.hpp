// The flags that say what `check` is to check, on a command line or in a .check file.
#pragma once

#include <CLI/CLI.hpp>

#include "testbed/launcher/task.hpp"

namespace perceptile::testbed {

/// All but the file and --shape, which `optimize` has in forms of its own.
void add_task_flags(CLI::App& command, launcher::Task& task);
void add_file_and_shapes(CLI::App& command, launcher::Task& task);

/// The file holds the arguments of `check`, and comments after a #. Its paths count from its folder.
launcher::Task read_task(const std::string& file);

}  // namespace perceptile::testbed
