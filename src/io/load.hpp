#pragma once

#include <filesystem>

#include "io/labels.hpp"
#include "perceptile/io.hpp"

namespace perceptile {

/// `load_dataset` for a `model`, or for null. Its features and classes tell a table's other columns apart.
/// Class folders are inverted or not as its training pictures were. Groups that are not wanted are not read,
/// and may be absent.
Dataset load_dataset_for(const Model* model, bool groups_wanted, const std::filesystem::path& source,
                         LoadOptions options);

/// `load_rows`, with the ids that the file gives them.
Samples load_rows_with_ids(const std::filesystem::path& file, const Model& model, const LoadOptions& options);

/// Whether `path` is meant as a model, and not as data.
bool is_model_file(const std::filesystem::path& path);

}  // namespace perceptile
