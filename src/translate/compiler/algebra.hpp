// Symbolic range analysis and a prover for polynomial inequalities. An atom is a variable of a polynomial,
// and a condition is a polynomial that must be at least 0. An atom is invariant if it has one value
// throughout the loop that is being analysed.
#pragma once

#include "translate/compiler/ir.hpp"
#include "translate/compiler/polynomial.hpp"

namespace perceptile::translate::compiler {

using Conditions = std::vector<Polynomial>;

struct Atom {
  enum class Kind {
    invariant,  ///< `expression`, which is invariant
    array,      ///< the pointer `expression`, as it is before the loop
    counter,    ///< runs from `left` to `right`
    quotient,
    remainder,
    minimum,
    maximum,
    phi,  ///< `left` or `right`
    unknown,
  };

  Kind kind;
  Polynomial left{}, right{};
  Expr expression{};
  bool varies = true;
  bool is_on_device = false;  ///< the launcher cannot compute it
  bool is_unsigned = false;
};

/// An atom's parts have lower numbers than it has.
class Atoms {
 public:
  const Atom& operator[](int atom) const { return atoms_[atom]; }
  Polynomial add(Atom atom);
  /// Equal expressions get the same atom.
  Polynomial invariant(Atom::Kind kind, const Expr& expression, bool is_on_device);
  /// Makes a quotient, remainder, minimum or maximum. Equal operands get the same atom.
  Polynomial combine(Atom::Kind kind, const Polynomial& left, const Polynomial& right);

  [[nodiscard]] bool varies(const Polynomial& value) const;
  [[nodiscard]] bool is_on_host(const Polynomial& value) const;
  [[nodiscard]] Polynomial invariant_part(const Polynomial& value) const;
  /// The varying atom with the highest number.
  [[nodiscard]] std::optional<int> innermost(const Polynomial& value) const;
  /// Code that computes `value` in the launcher, with 64-bit arithmetic that cannot trap.
  [[nodiscard]] Expr expression(const Polynomial& value) const;
  [[nodiscard]] Expr test(const Polynomial& condition) const;

  /// Counts a step of a proof, and throws a Refusal after too many.
  void count_step() const;

 private:
  std::deque<Atom> atoms_;
  mutable int steps_ = 0;
};

/// Each fact is solved for one atom, in terms of a new one that is not negative. A condition then holds if it
/// has no negative coefficient, and no atom of unknown sign.
class Facts {
 public:
  explicit Facts(const Atoms& atoms, const Conditions& known = {});

  void add(const Polynomial& fact);
  [[nodiscard]] bool prove(const Polynomial& condition, int splits = 4) const;

 private:
  using Answers = std::map<std::pair<int, Polynomial::Terms>, bool>;

  [[nodiscard]] bool search(const Polynomial& condition, int splits) const;
  [[nodiscard]] Polynomial solved(Polynomial value) const;
  [[nodiscard]] bool is_nonnegative(int atom) const;
  [[nodiscard]] bool is_trivially_nonnegative(const Polynomial& value) const;

  const Atoms* atoms_;
  std::vector<std::pair<int, Polynomial>> solutions_;
  Conditions unsolved_;
  std::shared_ptr<Answers> answers_ =
      std::make_shared<Answers>();  ///< a cache that copies share until one gains a fact
  int slack_ = 0;                   ///< the new atoms have negative numbers
};

/// Invariant bounds of varying values. Where a sign is needed and cannot be proved, it joins `assumed`.
class Ranges {
 public:
  Ranges(Atoms& atoms, Facts facts) : atoms_(&atoms), facts_(std::move(facts)) {}

  std::optional<Polynomial> upper_bound(const Polynomial& value);
  std::optional<Polynomial> lower_bound(const Polynomial& value);
  /// False if the condition is known not to hold, or the launcher cannot test it.
  bool assume(const Polynomial& condition);
  /// The minimum or maximum, which is just `a` or `b` if the facts decide it.
  Polynomial extreme(Atom::Kind kind, const Polynomial& a, const Polynomial& b);
  /// Removes the minimum and maximum atoms that the facts decide.
  Polynomial simplified(Polynomial value);

  Facts& facts() { return facts_; }
  Conditions assumed;

 private:
  std::optional<Polynomial> bound(int atom, bool is_upper);
  std::optional<Polynomial> join(Atom::Kind kind, bool is_upper, const std::optional<Polynomial>& a,
                                 const std::optional<Polynomial>& b);

  Atoms* atoms_;
  Facts facts_;
  int work_ = 0;
};

/// Clamps each sum in `value` to the bound that `limits` give it. The result equals `value` wherever they
/// hold.
Polynomial tightened(Atoms& atoms, Polynomial value, const Conditions& limits);

}  // namespace perceptile::translate::compiler
