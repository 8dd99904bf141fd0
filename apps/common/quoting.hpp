#pragma once

#include "util/display.hpp"

namespace perceptile::app {

using perceptile::shell_word;

}  // namespace perceptile::app
