// What the launcher checks before it trusts a proof.
#pragma once

#include "translate/compiler/independence.hpp"

namespace perceptile::translate::compiler {

/// An array whose extent only the device can find, as when it is indexed by data.
struct Unseen {
  Var array;
  int line;
  Expr extent;   ///< in device memory
  Expr partial;  ///< one thread's part of it
};

struct Guard {
  Block extents;                             ///< comes before the tests
  std::vector<Expr> tests;                   ///< all must hold
  Expr in_place{};                           ///< if this holds too, an array is passed twice
  std::vector<std::pair<Var, Var>> twins{};  ///< the parameters that it may be passed as
  std::vector<Unseen> unseen{};
  std::vector<Expr> device_tests{};  ///< of their extents
  Expr doubt{}, is_doubted{};        ///< that a presumption fails: in one thread, and in device memory
  Block inspection{};                ///< one thread's share of the dry run, which finds all these
  Expr is_clear{};                   ///< in device memory: whether all tests of both kinds held
};

/// Null for none.
Expr all_of(const std::vector<Expr>& tests);
/// Without what `known` implies. Throws a Refusal, for `line`, if the launcher cannot evaluate them.
std::vector<Expr> tests_for(Atoms& atoms, const std::vector<Proof>& proofs, const Conditions& known,
                            int line);

/// That no array that is written overlaps another, unless the two are the same and `may_coincide`. What the
/// extents assume joins `needed`.
Guard overlap_guard(Survey& survey, const Surroundings& surroundings, const Conditions& known,
                    const std::function<bool(Var, Var)>& may_coincide, std::vector<Proof>& needed,
                    Program& program);

}  // namespace perceptile::translate::compiler
