// Groups that have a file of their own.
#pragma once

#include <string>
#include <vector>

#include "io/labels.hpp"
#include "model/content.hpp"
#include "perceptile/io.hpp"

namespace perceptile {

/// A group for each of `samples`: by their ids if both files have some, and otherwise by position.
std::vector<std::string> read_groups(Content content, const LoadOptions& options, const Samples& samples);

}  // namespace perceptile
