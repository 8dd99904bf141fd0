#pragma once

#include <string>

namespace perceptile::app {

/// Erases $PERCEPTILE_API_KEY. A program that starts compilers, workers or proposers does this first.
void erase_api_key();

/// Returns the key and erases it. If there was one, this process's memory is closed to its children too.
std::string take_api_key();

}  // namespace perceptile::app
