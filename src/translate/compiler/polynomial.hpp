// Polynomials with integer coefficients, whose variables are numbered atoms.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

namespace perceptile::translate::compiler {

/// A product of atoms, listed in ascending order, with repeats for powers.
using Monomial = std::vector<int>;

struct ByDegree {
  bool operator()(const Monomial& a, const Monomial& b) const {
    return a.size() != b.size() ? a.size() < b.size() : a < b;
  }
};

/// Arithmetic throws a Refusal where a coefficient would overflow, or the terms become too many.
class Polynomial {
 public:
  using Terms = std::map<Monomial, std::int64_t, ByDegree>;

  Polynomial(std::int64_t constant = 0) : Polynomial({}, constant) {}
  Polynomial(const Monomial& monomial, std::int64_t coefficient) { add(monomial, coefficient); }
  static Polynomial of(int atom) { return {{atom}, 1}; }

  [[nodiscard]] const Terms& terms() const { return terms_; }
  [[nodiscard]] std::optional<std::int64_t> constant() const;
  /// The empty monomial gives the constant term.
  [[nodiscard]] std::int64_t coefficient(const Monomial& monomial) const;
  [[nodiscard]] std::set<int> atoms() const;
  /// The c for which this is c * atom + terms without that atom.
  [[nodiscard]] Polynomial factor_of(int atom) const;
  [[nodiscard]] Polynomial with(int atom, const Polynomial& value) const;
  void replace(int atom, const Polynomial& value);
  /// Exact division. The result is empty if there would be a remainder.
  [[nodiscard]] std::optional<Polynomial> divided_by(const Polynomial& divisor) const;
  /// Whether every term of `part` is a term of this polynomial.
  [[nodiscard]] bool contains(const Polynomial& part) const;

  friend Polynomial operator+(Polynomial a, const Polynomial& b);
  friend Polynomial operator-(Polynomial a, const Polynomial& b);
  friend Polynomial operator*(const Polynomial& a, const Polynomial& b);
  Polynomial operator-() const { return 0 - *this; }
  bool operator==(const Polynomial&) const = default;

 private:
  void add(const Monomial& monomial, std::int64_t amount);

  Terms terms_;
};

}  // namespace perceptile::translate::compiler
