// Undoes the flattening of loops: `i / w` and `i % w` become two counters, of which `i` is made.
#pragma once

#include "translate/compiler/algebra.hpp"

namespace perceptile::translate::compiler {

class Digits {
 public:
  Digits(Atoms& atoms, Ranges ranges) : atoms_(atoms), ranges_(std::move(ranges)) {}

  /// With as few quotients and remainders as can be. A later call may split its counters further.
  Polynomial resolve(const Polynomial& value);
  /// The atoms that together determine these counters.
  [[nodiscard]] std::vector<int> of(const std::vector<int>& counters) const;
  /// In a chain that ends in `rest % batch`, what is left over is in no index. Takes it out of `digits`, on
  /// the condition that it is always 0.
  void drop_overflow(std::vector<int>& digits, const Polynomial& a, const Polynomial& b);
  /// With what had to be assumed.
  [[nodiscard]] const Ranges& ranges() const { return ranges_; }

 private:
  [[nodiscard]] Polynomial expanded(Polynomial value) const;
  std::optional<Polynomial> divide(int atom);
  bool is_within(const Polynomial& value, const Polynomial& end);

  Atoms& atoms_;
  Ranges ranges_;
  std::vector<std::pair<int, Polynomial>> splits_;
  std::set<int> leading_;              ///< the quotients by sizes
  std::map<int, Polynomial> results_;  ///< of each quotient and remainder
  std::map<int, int> rotations_;       ///< for a counter i, the digit that (i + shift) % n is
};

}  // namespace perceptile::translate::compiler
