// The stored progress of one function. docs/reference/coverify.md gives the format.
#pragma once

#include "translate/driver.hpp"

namespace perceptile::translate {

struct Record {
  const Problem* problem;
  std::filesystem::path file;
  int rounds = 0;  ///< how many it has been through
  bool is_verified = false, is_bad_input = false;
  bool is_seed = false;  ///< the compiler translated it, before the first round
  std::string reason{};
  Exchange translated{}, tested{}, reversed{};

  /// Ignores a record of another text, so that an edited source starts over.
  void load();
  void save() const;

  [[nodiscard]] bool is_open() const { return !is_verified && !is_bad_input; }
  [[nodiscard]] bool is_verified_by(int round) const { return is_verified && (is_seed || rounds <= round); }
};

}  // namespace perceptile::translate
