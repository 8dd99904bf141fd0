// The names of a net's classes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "perceptile/dataset.hpp"

namespace perceptile {

/// "0", "1" and so on.
std::vector<std::string> numbered_classes(int count);
/// Whether class k is the digit k, for all ten and no others.
bool are_digits(const std::vector<std::string>& class_names);

/// The labels of `split`, one of `data`'s, counted in a net's classes. Throws an Error if `data` has a class
/// that the net lacks.
std::vector<std::int32_t> labels_in(const std::vector<std::string>& net_classes, const Dataset& data,
                                    const Split& split);

}  // namespace perceptile
