#pragma once

#include <filesystem>

#include "io/labels.hpp"
#include "perceptile/io.hpp"

namespace perceptile {

/// Groups that are not wanted are not read, and may be absent.
Dataset load_dataset(const std::filesystem::path& source, const LoadOptions& options, bool groups_wanted);

/// `load_rows` for `options.model`, with the ids that the file gives them. `format` stands for the model's.
Samples load_rows_with_ids(const std::filesystem::path& file, const InputFormat& format,
                           const LoadOptions& options);

/// Whether `path` is meant as a model, and not as data.
bool is_model_file(const std::filesystem::path& path);

}  // namespace perceptile
