#pragma once

#include <filesystem>

#include "perceptile/dataset.hpp"

namespace perceptile {

/// Fashion-MNIST's files call its classes 0 to 9, which would pass for digits. If `data` is that set, by its
/// content or by the name of its `source`, this names them after the garments and returns true.
bool name_garments(Dataset& data, const std::filesystem::path& source);

}  // namespace perceptile
