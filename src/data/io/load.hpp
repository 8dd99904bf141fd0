#pragma once

#include <filesystem>

#include "data/labels.hpp"
#include "perceptile/io.hpp"

namespace perceptile {

/// `load_rows`, with the ids that the file gives them.
Samples load_rows_with_ids(const std::filesystem::path& file, const Model& model, const LoadOptions& options);

}  // namespace perceptile
