// Loop versioning: the run-time tests that choose between a parallel loop and its serial fallback.
#pragma once

#include "translate/compiler/dependence.hpp"

namespace perceptile::translate::compiler {

/// An array whose extent only the device can find, as when it is indexed by data.
struct IndirectArray {
  Var array;
  int line;
  Expr extent;   ///< in device memory
  Expr partial;  ///< one thread's part of the extent
};

struct Guard {
  Block extents;                               ///< computes the arrays' extents, before the tests
  std::vector<Expr> tests;                     ///< all must hold
  Expr in_place{};                             ///< if this holds too, an array is passed twice
  std::vector<std::pair<Var, Var>> aliases{};  ///< the pairs of parameters that may be one array
  std::vector<IndirectArray> indirect_arrays{};
  std::vector<Expr> device_tests{};  ///< these compare the indirect arrays' extents
  Expr violation{}, is_violated{};   ///< flags for a failed assumption: one thread's, and the device's
  Block inspection{};                ///< one thread's share of the dry run, which sets the extents and flags
  Expr checks_passed{};              ///< in device memory: whether all tests of both kinds held

  [[nodiscard]] bool may_be_one(Var a, Var b) const {
    return a == b ||
           std::ranges::count(aliases, std::pair(a, b)) + std::ranges::count(aliases, std::pair(b, a)) > 0;
  }
};

/// The conjunction of the tests, or null if there are none.
Expr all_of(const std::vector<Expr>& tests);
/// The run-time tests that the proofs need, beyond what `known` implies. Throws a Refusal, for `line`, if the
/// launcher cannot evaluate them.
std::vector<Expr> tests_for(Atoms& atoms, const std::vector<Proof>& proofs, const Conditions& known,
                            int line);

/// Tests that no written array overlaps another, unless the two are the same and `may_coincide`. The
/// assumptions behind the extents are added to `needed`.
Guard overlap_guard(AccessSet& access_set, const Environment& environment, const Conditions& known,
                    const std::function<bool(Var, Var)>& may_coincide, std::vector<Proof>& needed,
                    Program& program);

}  // namespace perceptile::translate::compiler
