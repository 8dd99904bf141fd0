#pragma once

#include <filesystem>
#include <vector>

#include "perceptile/trainer.hpp"

namespace perceptile::report {

/// Reads a run's metrics.csv by the names of its columns. An Error names the file and the line.
std::vector<EpochStats> read_history(const std::filesystem::path& file);

}  // namespace perceptile::report
