#pragma once

#include "io/pictures/ink.hpp"

namespace perceptile::pictures {

/// Takes out the lines of ruled or squared paper, and frames. Strokes that cross them or lie on them stay.
void remove_ruling(Ink& ink);

}  // namespace perceptile::pictures
