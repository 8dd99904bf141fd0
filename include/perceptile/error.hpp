#pragma once

#include <stdexcept>

namespace perceptile {

/// Bad input, or a machine that cannot do what was asked. `what()` names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Training produced a loss or weights that are not finite.
class Diverged : public Error {
 public:
  using Error::Error;
};

}  // namespace perceptile
