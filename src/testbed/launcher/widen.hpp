// Raises the precision of a reference, whichever types it is written in.
#pragma once

#include <string>
#include <string_view>

namespace perceptile::testbed::launcher {

/// Every floating-point type becomes double, and so does every function of <math.h>. A literal keeps the
/// value that it had.
std::string widened(std::string_view preprocessed);

}  // namespace perceptile::testbed::launcher
