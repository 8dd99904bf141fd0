// Infers each parameter's role from where its value flows. A wrong guess costs the search time, but never its
// soundness.
#pragma once

#include <cstdint>

#include "translate/source.hpp"

namespace perceptile::translate {

enum class Role : std::uint8_t {
  unused,
  value,    ///< plain data, or an array of it
  flag,     ///< reaches a condition and no loop or index
  offset,   ///< is added to an index; an array of indices
  stride,   ///< is a factor in an index
  divisor,  ///< divides an index
  bound     ///< reaches a loop's condition; an array of such limits
};

struct Use {
  Role role = Role::unused;
  std::vector<double> enumerators{};
  bool may_be_null = false;  ///< the function tests it for null
  bool is_restricted = false;
  bool counts_bytes = false;  ///< it moves a pointer that was cast to bytes, as a pitch does
};

struct Roles {
  std::vector<Use> uses;          ///< one for each parameter, and for a result
  std::vector<double> constants;  ///< the numbers that conditions compare with, and their neighbours
  bool tests_for_finite = false;
};

Roles find_roles(const Source& source);

}  // namespace perceptile::translate
