#include "translate/compiler/digits.hpp"

namespace perceptile::translate::compiler {

Polynomial Digits::expanded(Polynomial value) const {
  for (const auto& [counter, digits] : splits_) value = value.with(counter, digits);
  return value;
}

Polynomial Digits::resolve(const Polynomial& value) {
  Polynomial resolved = value;
  for (const int atom : value.atoms()) {
    const Atom& own = atoms_[atom];
    if (!own.varies || (own.kind != Atom::Kind::quotient && own.kind != Atom::Kind::remainder)) continue;
    if (!results_.contains(atom)) {
      const Polynomial result = divide(atom).value_or(Polynomial::of(atom));
      results_.emplace(atom, result);
    }
    resolved = resolved.with(atom, results_.at(atom));
  }
  return expanded(resolved);
}

bool Digits::is_within(const Polynomial& value, const Polynomial& end) {
  const std::optional<Polynomial> low = ranges_.lowest(value);
  const std::optional<Polynomial> high = ranges_.highest(value);
  return low && high && ranges_.facts().prove(*low) && ranges_.facts().prove(end - *high - 1);
}

std::optional<Polynomial> Digits::divide(int atom) {
  const bool wants_quotient = atoms_[atom].kind == Atom::Kind::quotient;
  const Polynomial divisor = atoms_[atom].right;
  if (atoms_.varies(divisor) || !ranges_.assume(divisor - 1)) return std::nullopt;
  const Polynomial dividend = resolve(atoms_[atom].left);
  // C's division rounds toward zero, and so splits only what is not negative.
  const std::optional<Polynomial> least = ranges_.lowest(dividend);
  if (!least || !ranges_.assume(*least)) return std::nullopt;
  Polynomial whole;
  for (const int part : dividend.atoms()) {
    const Polynomial factor = dividend.factor_of(part);
    if (atoms_[part].varies && !atoms_.varies(factor))
      whole = whole + factor.divided_by(divisor).value_or(0) * Polynomial::of(part);
  }
  const Polynomial rest = dividend - whole * divisor;
  if (is_within(rest, divisor)) return wants_quotient ? whole : rest;

  for (const int counter : rest.atoms()) {
    const Atom& own = atoms_[counter];
    const Polynomial factor = rest.factor_of(counter);
    const Polynomial lower = rest.with(counter, 0);
    const std::optional<Polynomial> base = divisor.divided_by(factor);
    if (own.kind != Atom::Kind::counter || !base || atoms_.varies(factor) || atoms_.varies(own.right))
      continue;
    if (is_within(lower, factor) && !atoms_.varies(own.left) && ranges_.assume(own.left)) {
      const std::optional<Polynomial> exact = (own.right + 1).divided_by(*base);
      const Polynomial last = exact ? *exact - 1 : atoms_.combine(Atom::Kind::quotient, own.right, *base);
      const Polynomial high = atoms_.add({Atom::Kind::counter, 0, last});
      const Polynomial low = atoms_.add({Atom::Kind::counter, 0, *base - 1});
      ranges_.facts().add(last);
      ranges_.facts().add(*base - 1);
      if (!base->constant()) leading_.merge(high.atoms());
      splits_.emplace_back(counter, high * *base + low);
      return wants_quotient ? whole + high : lower + factor * low;
    }
    if (!wants_quotient && factor == 1 && !atoms_.varies(lower) &&
        ranges_.assume(divisor - 1 - own.right + own.left)) {
      Polynomial digit = atoms_.add({Atom::Kind::counter, 0, divisor - 1});
      rotations_[counter] = *digit.atoms().begin();
      return digit;
    }
  }
  return std::nullopt;
}

void Digits::drop_overflow(std::vector<int>& digits, const Polynomial& a, const Polynomial& b) {
  if (digits.size() < 3) return;
  std::erase_if(digits, [&](int digit) {
    return leading_.contains(digit) && a.factor_of(digit) == 0 && b.factor_of(digit) == 0 &&
           ranges_.assume(-atoms_[digit].right);
  });
}

std::vector<int> Digits::of(const std::vector<int>& counters) const {
  std::vector<int> found;
  for (const int counter : counters) {
    for (const int atom : expanded(Polynomial::of(counter)).atoms()) {
      if (atoms_[atom].varies) found.push_back(rotations_.contains(atom) ? rotations_.at(atom) : atom);
    }
  }
  return found;
}

}  // namespace perceptile::translate::compiler
