#pragma once

#include <filesystem>

#include "io/labels.hpp"
#include "perceptile/io.hpp"

namespace perceptile {

/// `load_dataset` for a `model`, or for null. Its features and classes tell a table's other columns apart.
/// Groups that are not wanted are not read, and may be absent.
Dataset load_dataset_for(const Model* model, bool groups_wanted, const std::filesystem::path& source,
                         const LoadOptions& options);

/// `load_rows`, with the ids that the file gives them.
Samples load_rows_with_ids(const std::filesystem::path& file, const Model& model, const LoadOptions& options);

}  // namespace perceptile
