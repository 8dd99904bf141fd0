// The inputs on which a translation is timed.
#pragma once

#include "translate/tester/explorer.hpp"

namespace perceptile::translate {

/// Scales a large case, by how its work and its arrays grow when its sizes double.
std::vector<testbed::bundle::Input> timed_inputs(Explorer& explorer, const Tried& balanced);

}  // namespace perceptile::translate
