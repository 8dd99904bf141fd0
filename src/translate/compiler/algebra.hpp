// What the atoms of an index stand for, and what can be proved about it. A condition is a polynomial that is
// to be at least 0. An atom is invariant if it has one value throughout the loop under study.
#pragma once

#include "translate/compiler/ir.hpp"
#include "translate/compiler/polynomial.hpp"

namespace perceptile::translate::compiler {

using Conditions = std::vector<Polynomial>;

struct Atom {
  enum class Kind {
    given,    ///< `expression`, which is invariant
    array,    ///< the pointer `expression`, as it is before the loop
    counter,  ///< runs from `left` to `right`
    quotient,
    remainder,
    smaller,
    larger,
    either,  ///< `left` or `right`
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
  /// The same atom for the same expression.
  Polynomial given(Atom::Kind kind, const Expr& expression, bool is_on_device);
  /// A quotient, remainder, smaller or larger; the same atom for the same parts.
  Polynomial combine(Atom::Kind kind, const Polynomial& left, const Polynomial& right);

  [[nodiscard]] bool varies(const Polynomial& value) const;
  [[nodiscard]] bool is_on_host(const Polynomial& value) const;
  [[nodiscard]] Polynomial invariant_part(const Polynomial& value) const;
  /// The varying atom with the highest number.
  [[nodiscard]] std::optional<int> innermost(const Polynomial& value) const;
  /// For the launcher, with 64-bit arithmetic that cannot trap.
  [[nodiscard]] Expr expression(const Polynomial& value) const;
  [[nodiscard]] Expr test(const Polynomial& condition) const;

  /// Counts a step of a proof, and throws a Refusal after too many.
  void spend() const;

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
  [[nodiscard]] bool has_sign(int atom) const;
  [[nodiscard]] bool is_evident(const Polynomial& value) const;

  const Atoms* atoms_;
  std::vector<std::pair<int, Polynomial>> solutions_;
  Conditions unsolved_;
  std::shared_ptr<Answers> answers_ =
      std::make_shared<Answers>();  ///< shared by copies, until one learns more
  int slack_ = 0;                   ///< the new atoms have negative numbers
};

/// Invariant bounds of varying values. Where a sign is needed and cannot be proved, it joins `assumed`.
class Ranges {
 public:
  Ranges(Atoms& atoms, Facts facts) : atoms_(&atoms), facts_(std::move(facts)) {}

  std::optional<Polynomial> highest(const Polynomial& value);
  std::optional<Polynomial> lowest(const Polynomial& value);
  /// False if the condition is known not to hold, or the launcher cannot test it.
  bool assume(const Polynomial& condition);
  /// The smaller or larger, as a plain polynomial if it is known which.
  Polynomial extreme(Atom::Kind kind, const Polynomial& a, const Polynomial& b);
  /// Without the smaller and larger atoms that the facts decide.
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

/// The same value wherever `limits` hold, with each sum that they bound wrapped in its bound.
Polynomial tightened(Atoms& atoms, Polynomial value, const Conditions& limits);

}  // namespace perceptile::translate::compiler
