// Names that mean something in the emitted file.
#pragma once

#include <string>

namespace perceptile::translate::compiler {

/// For a function of <math.h> that CUDA has too, its name in double; otherwise empty.
std::string math_stem(const std::string& name);
/// The name, with an underscore after it if C++, CUDA or the support code has a use for it.
std::string unreserved(const std::string& name);
/// The same for a name outside all functions, which also meets those that the emitted file never uses.
std::string unreserved_globally(const std::string& name);

}  // namespace perceptile::translate::compiler
