// GCC instruments assignments, but not a structure that a call takes straight from an array or returns
// straight into one. The oracle would miss that access, so such a structure goes through a variable.
#pragma once

#include <map>
#include <string>

#include "translate/source.hpp"

namespace perceptile::translate {

/// Text to insert, by its offset in the source's text.
using Insertions = std::map<unsigned, std::string>;

/// The source's text with those copies, and with `insertions` around them. Calls that macros or headers make
/// are left as they are.
std::string with_visible_copies(const Source& source, Insertions insertions = {});

}  // namespace perceptile::translate
