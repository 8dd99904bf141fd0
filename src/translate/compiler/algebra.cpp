#include "translate/compiler/algebra.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include "translate/compiler/flow.hpp"
#include "translate/source.hpp"

namespace perceptile::translate::compiler {
namespace {

constexpr int max_range_steps = 3000;
constexpr int max_proof_steps = 40000;

bool is_extreme(const Atom& atom) {
  return atom.kind == Atom::Kind::minimum || atom.kind == Atom::Kind::maximum;
}

Polynomial terms_with_sign(const Polynomial& value, int sign) {
  Polynomial part;
  for (const auto& [monomial, amount] : value.terms()) {
    if (amount * sign > 0) part = part + Polynomial(monomial, amount * sign);
  }
  return part;
}

/// Whether any term but the constant has this sign.
bool has_terms(const Polynomial& value, int sign) { return !terms_with_sign(value, sign).constant(); }

/// For integers, 2 * x - 1 >= 0 is x - 1 >= 0.
Polynomial in_lowest_terms(const Polynomial& fact) {
  const int64_t constant = fact.coefficient({});
  int64_t divisor = 0;
  for (const auto& [monomial, amount] : fact.terms())
    divisor = monomial.empty() ? divisor : std::gcd(divisor, amount);
  return divisor < 2 ? fact : *(fact - (constant % divisor + divisor) % divisor).divided_by(divisor);
}

}  // namespace

Polynomial Atoms::add(Atom atom) {
  atoms_.push_back(std::move(atom));
  return Polynomial::of(static_cast<int>(atoms_.size()) - 1);
}

Polynomial Atoms::invariant(Atom::Kind kind, const Expr& expression, bool is_on_device) {
  for (int atom = 0; atom < std::ssize(atoms_); ++atom) {
    if (atoms_[atom].kind == kind && same(atoms_[atom].expression, expression)) return Polynomial::of(atom);
  }
  return add({.kind = kind,
              .expression = expression,
              .varies = false,
              .is_on_device = is_on_device,
              .is_unsigned = expression->type.is_integral() && !expression->type.is_signed});
}

Polynomial Atoms::combine(Atom::Kind kind, const Polynomial& left, const Polynomial& right) {
  const std::optional<int64_t> a = left.constant();
  const std::optional<int64_t> b = right.constant();
  if (kind == Atom::Kind::quotient || kind == Atom::Kind::remainder) {
    const bool is_quotient = kind == Atom::Kind::quotient;
    if (a && b && *b != 0) return is_quotient ? *a / *b : *a % *b;
    if (const auto exact = left.divided_by(right)) return is_quotient ? *exact : 0;
  }
  for (int atom = 0; atom < std::ssize(atoms_); ++atom) {
    if (atoms_[atom].kind == kind && atoms_[atom].left == left && atoms_[atom].right == right)
      return Polynomial::of(atom);
  }
  return add({.kind = kind,
              .left = left,
              .right = right,
              .varies = varies(left) || varies(right),
              .is_on_device = !is_on_host(left) || !is_on_host(right)});
}

void Atoms::count_step() const {
  if (++steps_ > max_proof_steps) throw Refusal(0, "its arithmetic on indices is too intricate to analyse");
}

bool Atoms::varies(const Polynomial& value) const { return innermost(value).has_value(); }

bool Atoms::is_on_host(const Polynomial& value) const {
  return std::ranges::none_of(value.atoms(),
                              [&](int atom) { return atoms_[atom].varies || atoms_[atom].is_on_device; });
}

Polynomial Atoms::invariant_part(const Polynomial& value) const {
  const std::optional<int> atom = innermost(value);
  return atom ? invariant_part(value.with(*atom, 0)) : value;
}

std::optional<int> Atoms::innermost(const Polynomial& value) const {
  std::optional<int> found;
  for (const auto& [monomial, amount] : value.terms()) {
    for (const int atom : monomial) {
      if (atoms_[atom].varies) found = std::max(atom, found.value_or(0));
    }
  }
  return found;
}

Expr Atoms::expression(const Polynomial& value) const {
  const auto factor = [&](const Atom& atom) {
    if (atom.expression)
      return atom.is_unsigned ? convert(without_traps(atom.expression), int64_type())
                              : without_traps(atom.expression);
    const Expr left = expression(atom.left);
    const Expr right = expression(atom.right);
    if (is_extreme(atom))
      return extreme(atom.kind == Atom::Kind::minimum ? "smaller" : "larger", left, right);
    return without_traps(binary(left, atom.kind == Atom::Kind::quotient ? "/" : "%", right));
  };
  Expr sum;
  for (const int sign : {1, -1}) {
    const Polynomial part = terms_with_sign(value, sign);
    for (auto term = part.terms().rbegin(); term != part.terms().rend(); ++term) {
      Expr product = number(term->second, term->second > INT32_MAX ? int64_type() : int_type());
      for (const int atom : term->first) {
        const bool is_first = constant_value(product) == 1;
        product = is_first ? factor(atoms_[atom])
                           : binary(convert(product, int64_type()), "*", factor(atoms_[atom]));
      }
      if (!sum && sign < 0)
        product = term->first.empty() ? number(-term->second, product->type)
                                      : make({.kind = Node::Kind::unary,
                                              .type = int64_type(),
                                              .text = "-",
                                              .operands = {convert(product, int64_type())}});
      sum = sum ? binary(convert(sum, int64_type()), sign > 0 ? "+" : "-", product) : product;
    }
  }
  return sum ? sum : number(0);
}

Expr Atoms::test(const Polynomial& condition) const {
  const bool is_strict = condition.coefficient({}) < 0;
  const Polynomial value = is_strict ? condition + 1 : condition;
  return binary(expression(terms_with_sign(value, 1)),
                is_strict ? ">" : ">=", expression(terms_with_sign(value, -1)));
}

Facts::Facts(const Atoms& atoms, const Conditions& known) : atoms_(&atoms) {
  for (const Polynomial& fact : known) add(fact);
}

Polynomial Facts::solved(Polynomial value) const {
  for (const auto& [atom, solution] : solutions_) value.replace(atom, solution);
  return value;
}

bool Facts::is_nonnegative(int atom) const { return atom < 0 || (*atoms_)[atom].is_unsigned; }

bool Facts::is_trivially_nonnegative(const Polynomial& value) const {
  for (const auto& [monomial, amount] : value.terms()) {
    if (amount < 0) return false;
    for (const int atom : monomial) {
      if (!is_nonnegative(atom) && std::count(monomial.begin(), monomial.end(), atom) % 2 != 0) return false;
    }
  }
  return true;
}

void Facts::add(const Polynomial& fact) {
  for (const int atom : fact.atoms()) {
    const Atom& term = (*atoms_)[atom];
    const int64_t amount = is_extreme(term) ? fact.factor_of(atom).constant().value_or(0) : 0;
    if (term.kind == Atom::Kind::minimum ? amount <= 0 : amount >= 0) continue;
    add(fact.with(atom, term.left));
    add(fact.with(atom, term.right));
    break;
  }
  const Polynomial value = in_lowest_terms(solved(fact));
  if (is_trivially_nonnegative(value)) return;
  answers_ = std::make_shared<Answers>();
  int best = 0;
  int best_priority = 0;
  for (const int atom : value.atoms()) {
    const int64_t amount = value.factor_of(atom).constant().value_or(0);
    const bool keeps_sign = amount == 1 && is_trivially_nonnegative(Polynomial::of(atom) - value);
    const int priority = is_nonnegative(atom) ? (keeps_sign ? 1 : 0) : amount == 1 ? 3 : amount == -1 ? 2 : 0;
    if (priority >= best_priority) std::tie(best, best_priority) = std::pair(atom, priority);
  }
  if (best_priority == 0) return unsolved_.push_back(value);
  const Polynomial solution = (Polynomial::of(--slack_) - value.with(best, 0)) * value.factor_of(best);
  solutions_.emplace_back(best, solution);
  for (Polynomial& other : unsolved_) other = other.with(best, solution);
}

bool Facts::prove(const Polynomial& condition, int splits) const {
  if (const auto known = condition.constant()) return *known >= 0;
  const auto [answer, is_new] = answers_->try_emplace({splits, condition.terms()}, false);
  if (is_new) {
    atoms_->count_step();
    answer->second = search(condition, splits);
  }
  return answer->second;
}

bool Facts::search(const Polynomial& condition, int splits) const {
  const Polynomial value = solved(condition);
  if (is_trivially_nonnegative(value)) return true;
  for (const Polynomial& fact : unsolved_) {
    const std::optional<Polynomial> multiple =
        (value - value.coefficient({})).divided_by(fact - fact.coefficient({}));
    if (is_trivially_nonnegative(value - fact) || (multiple && is_trivially_nonnegative(*multiple) &&
                                                   is_trivially_nonnegative(value - *multiple * fact)))
      return true;
  }
  if (splits == 0) return false;

  Facts extended = *this;
  bool is_extended = false;
  const std::set<int> atoms = condition.atoms();
  for (auto atom = atoms.rbegin(); atom != atoms.rend(); ++atom) {
    const Atom& term = (*atoms_)[*atom];
    const Polynomial whole = Polynomial::of(*atom);
    if (is_extreme(term) || term.kind == Atom::Kind::phi) {
      const Polynomial factor = condition.factor_of(*atom);
      const bool one_is_enough = is_extreme(term) && factor.factor_of(*atom) == 0 &&
                                 prove(term.kind == Atom::Kind::maximum ? factor : -factor, 0);
      const bool first = prove(condition.with(*atom, term.left), splits - 1);
      return first == one_is_enough ? first : prove(condition.with(*atom, term.right), splits - 1);
    }
    const bool divides = term.kind == Atom::Kind::quotient || term.kind == Atom::Kind::remainder;
    if (!divides) continue;
    if (!prove(term.right - 1, 0)) {
      // A remainder has the sign of its dividend, whatever the divisor is.
      if (condition == whole && term.kind == Atom::Kind::remainder) return prove(term.left, splits - 1);
      continue;
    }
    if (!prove(term.left, splits - 1) && !prove(whole - 1, 0)) continue;
    const Polynomial rest = term.kind == Atom::Kind::quotient ? term.left - term.right * whole : whole;
    for (const Polynomial& fact : {whole, rest, term.right - 1 - rest}) extended.add(fact);
    is_extended = true;
  }
  return is_extended && extended.prove(condition, 0);
}

bool Ranges::assume(const Polynomial& condition) {
  if (facts_.prove(condition)) return true;
  if (!atoms_->is_on_host(condition) || facts_.prove(-condition - 1)) return false;
  assumed.push_back(condition);
  facts_.add(condition);
  return true;
}

Polynomial Ranges::extreme(Atom::Kind kind, const Polynomial& a, const Polynomial& b) {
  if (facts_.prove(b - a)) return kind == Atom::Kind::minimum ? a : b;
  if (facts_.prove(a - b)) return kind == Atom::Kind::minimum ? b : a;
  return atoms_->combine(kind, a, b);
}

Polynomial Ranges::simplified(Polynomial value) {
  for (const int atom : value.atoms()) {
    const Atom& term = (*atoms_)[atom];
    if (is_extreme(term))
      value = value.with(atom, extreme(term.kind, simplified(term.left), simplified(term.right)));
  }
  return value;
}

std::optional<Polynomial> Ranges::lower_bound(const Polynomial& value) {
  const std::optional<Polynomial> opposite = upper_bound(-value);
  return opposite ? std::optional(-*opposite) : std::nullopt;
}

std::optional<Polynomial> Ranges::upper_bound(const Polynomial& value) {
  const std::optional<int> atom = atoms_->innermost(value);
  if (!atom) return value;
  if (++work_ > max_range_steps) return std::nullopt;
  const Polynomial factor = value.factor_of(*atom);
  const std::optional<Polynomial> min_factor = lower_bound(factor);
  const std::optional<Polynomial> max_factor = upper_bound(factor);
  const Polynomial rest = value.with(*atom, 0);
  if (!atoms_->varies(factor) && has_terms(factor, 1) && has_terms(factor, -1) && !facts_.prove(factor) &&
      !facts_.prove(-factor)) {
    // A difference of sizes is as likely to have one sign as the other.
    const auto at_end = [&](bool is_upper) {
      const std::optional<Polynomial> end = bound(*atom, is_upper);
      return end ? upper_bound(rest + factor * *end) : std::nullopt;
    };
    const std::optional<Polynomial> at_top = at_end(true);
    return join(Atom::Kind::phi, true, at_top, at_end(false));
  }
  const bool looks_negative = max_factor && (facts_.prove(-*max_factor) ||
                                             (!has_terms(*max_factor, 1) && has_terms(*max_factor, -1)));
  const bool increases =
      min_factor && (facts_.prove(*min_factor) || (!looks_negative && assume(*min_factor)));
  if (!increases && !(max_factor && assume(-*max_factor))) return std::nullopt;

  // Where the parts of an extreme cancel against the rest, as in min(i + 8, n) - i, each is tried in place.
  const Atom& term = (*atoms_)[*atom];
  const auto cancels = [&](const Polynomial& part) {
    return std::ranges::any_of(
        part.atoms(), [&](int other) { return (*atoms_)[other].varies && rest.factor_of(other) != 0; });
  };
  if (is_extreme(term) && factor.factor_of(*atom) == 0 && (cancels(term.left) || cancels(term.right))) {
    const std::optional<Polynomial> first = upper_bound(value.with(*atom, term.left));
    const bool is_minimum = (term.kind == Atom::Kind::minimum) == increases;
    return join(is_minimum ? Atom::Kind::minimum : Atom::Kind::maximum, true, first,
                upper_bound(value.with(*atom, term.right)));
  }
  const std::optional<Polynomial> end = bound(*atom, increases);
  return end ? upper_bound(rest + factor * *end) : std::nullopt;
}

std::optional<Polynomial> Ranges::join(Atom::Kind kind, bool is_upper, const std::optional<Polynomial>& a,
                                       const std::optional<Polynomial>& b) {
  if (kind == Atom::Kind::phi) kind = is_upper ? Atom::Kind::maximum : Atom::Kind::minimum;
  const bool one_is_enough = is_upper == (kind == Atom::Kind::minimum);
  if (a && b) return extreme(kind, *a, *b);
  return !one_is_enough ? std::nullopt : a ? a : b;
}

std::optional<Polynomial> Ranges::bound(int atom, bool is_upper) {
  const Atom& term = (*atoms_)[atom];
  const auto end_of = [&](const Polynomial& part) {
    return is_upper ? upper_bound(part) : lower_bound(part);
  };
  if (term.kind == Atom::Kind::counter) return is_upper ? term.right : term.left;
  if (term.kind == Atom::Kind::unknown)
    return term.is_unsigned && !is_upper ? std::optional<Polynomial>(0) : std::nullopt;
  const std::optional<Polynomial> left = end_of(term.left);
  if (is_extreme(term) || term.kind == Atom::Kind::phi)
    return join(term.kind, is_upper, left, end_of(term.right));
  if (atoms_->varies(term.right) || !assume(term.right - 1)) return std::nullopt;
  if (term.kind == Atom::Kind::remainder) {
    const Polynomial farthest = is_upper ? term.right - 1 : 1 - term.right;
    const Atom::Kind inward = is_upper ? Atom::Kind::minimum : Atom::Kind::maximum;
    const Atom::Kind outward = is_upper ? Atom::Kind::maximum : Atom::Kind::minimum;
    return left ? extreme(inward, farthest, extreme(outward, *left, 0)) : farthest;
  }
  if (!left) return std::nullopt;
  const std::optional<Polynomial> exact = is_upper ? (*left + 1).divided_by(term.right) : std::nullopt;
  return exact && facts_.prove(*left) ? *exact - 1 : atoms_->combine(Atom::Kind::quotient, *left, term.right);
}

Polynomial tightened(Atoms& atoms, Polynomial value, const Conditions& limits) {
  std::vector<std::pair<Polynomial, Polynomial>> sums;  // each with its wrapped form
  for (const Polynomial& limit : limits) {
    const std::optional<int> atom = atoms.innermost(limit);
    const int64_t sign = atom ? limit.factor_of(*atom).constant().value_or(0) : 0;
    if (sign != 1 && sign != -1) continue;
    const Polynomial end = atoms.invariant_part(limit) * -sign;
    const Polynomial sum = limit * sign + end;
    auto known = std::ranges::find(sums, sum, &std::pair<Polynomial, Polynomial>::first);
    if (known == sums.end()) known = sums.emplace(known, sum, sum);
    known->second = atoms.combine(sign > 0 ? Atom::Kind::maximum : Atom::Kind::minimum, known->second, end);
  }
  std::ranges::stable_sort(sums, std::greater{},
                           [](const auto& entry) { return entry.first.terms().size(); });
  for (const auto& [sum, wrapped] : sums) {
    const int atom = *atoms.innermost(sum);
    const Polynomial factor = value.factor_of(atom);
    if (factor != 0 && value.contains(factor * sum)) value = value + factor * (wrapped - sum);
  }
  return value;
}

}  // namespace perceptile::translate::compiler
