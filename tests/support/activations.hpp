#pragma once

#include "reference/activation.hpp"
#include "support/catch.hpp"

namespace perceptile::test {

/// Makes a test run once with each activation of the table, from `first` on.
inline Activation any_activation(Activation first = Activation::identity) {
  return Activation{
      GENERATE_COPY(range(static_cast<int>(first), static_cast<int>(PERCEPTILE_ACTIVATION_COUNT)))};
}

}  // namespace perceptile::test
