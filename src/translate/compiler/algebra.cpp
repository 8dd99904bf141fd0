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
  return atom.kind == Atom::Kind::smaller || atom.kind == Atom::Kind::larger;
}

Polynomial terms_with_sign(const Polynomial& value, int sign) {
  Polynomial part;
  for (const auto& [monomial, amount] : value.terms()) {
    if (amount * sign > 0) part = part + Polynomial(monomial, amount * sign);
  }
  return part;
}

/// Other than the constant.
bool has_terms(const Polynomial& value, int sign) { return !terms_with_sign(value, sign).constant(); }

/// For whole numbers, 2 * x - 1 >= 0 is x - 1 >= 0.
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

Polynomial Atoms::given(Atom::Kind kind, const Expr& expression, bool is_on_device) {
  for (int atom = 0; atom < std::ssize(atoms_); ++atom) {
    if (atoms_[atom].kind == kind && same(atoms_[atom].expression, expression)) return Polynomial::of(atom);
  }
  return add({kind, 0, 0, expression, false, is_on_device,
              expression->type.is_whole() && !expression->type.is_signed});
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
  return add(
      {kind, left, right, nullptr, varies(left) || varies(right), !is_on_host(left) || !is_on_host(right)});
}

void Atoms::spend() const {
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
      return atom.is_unsigned ? convert(without_traps(atom.expression), wide_type())
                              : without_traps(atom.expression);
    const Expr left = expression(atom.left);
    const Expr right = expression(atom.right);
    if (is_extreme(atom))
      return extreme(atom.kind == Atom::Kind::smaller ? "smaller" : "larger", left, right);
    return without_traps(binary(left, atom.kind == Atom::Kind::quotient ? "/" : "%", right));
  };
  Expr sum;
  for (const int sign : {1, -1}) {
    const Polynomial part = terms_with_sign(value, sign);
    for (auto term = part.terms().rbegin(); term != part.terms().rend(); ++term) {
      Expr product = number(term->second, term->second > INT32_MAX ? wide_type() : int_type());
      for (const int atom : term->first) {
        const bool is_first = constant_value(product) == 1;
        product = is_first ? factor(atoms_[atom])
                           : binary(convert(product, wide_type()), "*", factor(atoms_[atom]));
      }
      if (!sum && sign < 0)
        product = term->first.empty()
                      ? number(-term->second, product->type)
                      : make({Node::Kind::unary, wide_type(), "-", {convert(product, wide_type())}});
      sum = sum ? binary(convert(sum, wide_type()), sign > 0 ? "+" : "-", product) : product;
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

bool Facts::has_sign(int atom) const { return atom < 0 || (*atoms_)[atom].is_unsigned; }

bool Facts::is_evident(const Polynomial& value) const {
  for (const auto& [monomial, amount] : value.terms()) {
    if (amount < 0) return false;
    for (const int atom : monomial) {
      if (!has_sign(atom) && std::count(monomial.begin(), monomial.end(), atom) % 2 != 0) return false;
    }
  }
  return true;
}

void Facts::add(const Polynomial& fact) {
  for (const int atom : fact.atoms()) {
    const Atom& own = (*atoms_)[atom];
    const int64_t amount = is_extreme(own) ? fact.factor_of(atom).constant().value_or(0) : 0;
    if (own.kind == Atom::Kind::smaller ? amount <= 0 : amount >= 0) continue;
    add(fact.with(atom, own.left));
    add(fact.with(atom, own.right));
    break;
  }
  const Polynomial value = in_lowest_terms(solved(fact));
  if (is_evident(value)) return;
  answers_ = std::make_shared<Answers>();
  int best = 0;
  int best_merit = 0;
  for (const int atom : value.atoms()) {
    const int64_t amount = value.factor_of(atom).constant().value_or(0);
    const bool keeps_sign = amount == 1 && is_evident(Polynomial::of(atom) - value);
    const int merit = has_sign(atom) ? (keeps_sign ? 1 : 0) : amount == 1 ? 3 : amount == -1 ? 2 : 0;
    if (merit >= best_merit) std::tie(best, best_merit) = std::pair(atom, merit);
  }
  if (best_merit == 0) return unsolved_.push_back(value);
  const Polynomial solution = (Polynomial::of(--slack_) - value.with(best, 0)) * value.factor_of(best);
  solutions_.emplace_back(best, solution);
  for (Polynomial& other : unsolved_) other = other.with(best, solution);
}

bool Facts::prove(const Polynomial& condition, int splits) const {
  if (const auto known = condition.constant()) return *known >= 0;
  const auto [answer, is_new] = answers_->try_emplace({splits, condition.terms()}, false);
  if (is_new) {
    atoms_->spend();
    answer->second = search(condition, splits);
  }
  return answer->second;
}

bool Facts::search(const Polynomial& condition, int splits) const {
  const Polynomial value = solved(condition);
  if (is_evident(value)) return true;
  for (const Polynomial& fact : unsolved_) {
    const std::optional<Polynomial> multiple =
        (value - value.coefficient({})).divided_by(fact - fact.coefficient({}));
    if (is_evident(value - fact) ||
        (multiple && is_evident(*multiple) && is_evident(value - *multiple * fact)))
      return true;
  }
  if (splits == 0) return false;

  Facts extended = *this;
  bool is_extended = false;
  const std::set<int> atoms = condition.atoms();
  for (auto atom = atoms.rbegin(); atom != atoms.rend(); ++atom) {
    const Atom& own = (*atoms_)[*atom];
    const Polynomial whole = Polynomial::of(*atom);
    if (is_extreme(own) || own.kind == Atom::Kind::either) {
      const Polynomial factor = condition.factor_of(*atom);
      const bool one_is_enough = is_extreme(own) && factor.factor_of(*atom) == 0 &&
                                 prove(own.kind == Atom::Kind::larger ? factor : -factor, 0);
      const bool first = prove(condition.with(*atom, own.left), splits - 1);
      return first == one_is_enough ? first : prove(condition.with(*atom, own.right), splits - 1);
    }
    const bool divides = own.kind == Atom::Kind::quotient || own.kind == Atom::Kind::remainder;
    if (!divides) continue;
    if (!prove(own.right - 1, 0)) {
      // A remainder has the sign of its dividend, whatever the divisor is.
      if (condition == whole && own.kind == Atom::Kind::remainder) return prove(own.left, splits - 1);
      continue;
    }
    if (!prove(own.left, splits - 1) && !prove(whole - 1, 0)) continue;
    const Polynomial rest = own.kind == Atom::Kind::quotient ? own.left - own.right * whole : whole;
    for (const Polynomial& fact : {whole, rest, own.right - 1 - rest}) extended.add(fact);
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
  if (facts_.prove(b - a)) return kind == Atom::Kind::smaller ? a : b;
  if (facts_.prove(a - b)) return kind == Atom::Kind::smaller ? b : a;
  return atoms_->combine(kind, a, b);
}

Polynomial Ranges::simplified(Polynomial value) {
  for (const int atom : value.atoms()) {
    const Atom& own = (*atoms_)[atom];
    if (is_extreme(own))
      value = value.with(atom, extreme(own.kind, simplified(own.left), simplified(own.right)));
  }
  return value;
}

std::optional<Polynomial> Ranges::lowest(const Polynomial& value) {
  const std::optional<Polynomial> opposite = highest(-value);
  return opposite ? std::optional(-*opposite) : std::nullopt;
}

std::optional<Polynomial> Ranges::highest(const Polynomial& value) {
  const std::optional<int> atom = atoms_->innermost(value);
  if (!atom) return value;
  if (++work_ > max_range_steps) return std::nullopt;
  const Polynomial factor = value.factor_of(*atom);
  const std::optional<Polynomial> least = lowest(factor);
  const std::optional<Polynomial> most = highest(factor);
  const Polynomial rest = value.with(*atom, 0);
  if (!atoms_->varies(factor) && has_terms(factor, 1) && has_terms(factor, -1) && !facts_.prove(factor) &&
      !facts_.prove(-factor)) {
    // A difference of sizes is as likely to have one sign as the other.
    const auto at_end = [&](bool is_upper) {
      const std::optional<Polynomial> end = bound(*atom, is_upper);
      return end ? highest(rest + factor * *end) : std::nullopt;
    };
    const std::optional<Polynomial> at_top = at_end(true);
    return join(Atom::Kind::either, true, at_top, at_end(false));
  }
  const bool looks_negative =
      most && (facts_.prove(-*most) || (!has_terms(*most, 1) && has_terms(*most, -1)));
  const bool rises = least && (facts_.prove(*least) || (!looks_negative && assume(*least)));
  if (!rises && !(most && assume(-*most))) return std::nullopt;

  // Where the parts of an extreme cancel against the rest, as in min(i + 8, n) - i, each is tried in place.
  const Atom& own = (*atoms_)[*atom];
  const auto cancels = [&](const Polynomial& part) {
    return std::ranges::any_of(
        part.atoms(), [&](int other) { return (*atoms_)[other].varies && rest.factor_of(other) != 0; });
  };
  if (is_extreme(own) && factor.factor_of(*atom) == 0 && (cancels(own.left) || cancels(own.right))) {
    const std::optional<Polynomial> first = highest(value.with(*atom, own.left));
    const bool is_smaller = (own.kind == Atom::Kind::smaller) == rises;
    return join(is_smaller ? Atom::Kind::smaller : Atom::Kind::larger, true, first,
                highest(value.with(*atom, own.right)));
  }
  const std::optional<Polynomial> end = bound(*atom, rises);
  return end ? highest(rest + factor * *end) : std::nullopt;
}

std::optional<Polynomial> Ranges::join(Atom::Kind kind, bool is_upper, const std::optional<Polynomial>& a,
                                       const std::optional<Polynomial>& b) {
  if (kind == Atom::Kind::either) kind = is_upper ? Atom::Kind::larger : Atom::Kind::smaller;
  const bool one_is_enough = is_upper == (kind == Atom::Kind::smaller);
  if (a && b) return extreme(kind, *a, *b);
  return !one_is_enough ? std::nullopt : a ? a : b;
}

std::optional<Polynomial> Ranges::bound(int atom, bool is_upper) {
  const Atom& own = (*atoms_)[atom];
  const auto end_of = [&](const Polynomial& part) { return is_upper ? highest(part) : lowest(part); };
  if (own.kind == Atom::Kind::counter) return is_upper ? own.right : own.left;
  if (own.kind == Atom::Kind::unknown)
    return own.is_unsigned && !is_upper ? std::optional<Polynomial>(0) : std::nullopt;
  const std::optional<Polynomial> left = end_of(own.left);
  if (is_extreme(own) || own.kind == Atom::Kind::either)
    return join(own.kind, is_upper, left, end_of(own.right));
  if (atoms_->varies(own.right) || !assume(own.right - 1)) return std::nullopt;
  if (own.kind == Atom::Kind::remainder) {
    const Polynomial farthest = is_upper ? own.right - 1 : 1 - own.right;
    const Atom::Kind inward = is_upper ? Atom::Kind::smaller : Atom::Kind::larger;
    const Atom::Kind outward = is_upper ? Atom::Kind::larger : Atom::Kind::smaller;
    return left ? extreme(inward, farthest, extreme(outward, *left, 0)) : farthest;
  }
  if (!left) return std::nullopt;
  const std::optional<Polynomial> exact = is_upper ? (*left + 1).divided_by(own.right) : std::nullopt;
  return exact && facts_.prove(*left) ? *exact - 1 : atoms_->combine(Atom::Kind::quotient, *left, own.right);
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
    known->second = atoms.combine(sign > 0 ? Atom::Kind::larger : Atom::Kind::smaller, known->second, end);
  }
  std::ranges::stable_sort(sums, std::greater{}, [](const auto& one) { return one.first.terms().size(); });
  for (const auto& [sum, wrapped] : sums) {
    const int atom = *atoms.innermost(sum);
    const Polynomial factor = value.factor_of(atom);
    if (factor != 0 && value.contains(factor * sum)) value = value + factor * (wrapped - sum);
  }
  return value;
}

}  // namespace perceptile::translate::compiler
