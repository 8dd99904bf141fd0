#include "translate/compiler/polynomial.hpp"

#include <algorithm>

#include "translate/source.hpp"

namespace perceptile::translate::compiler {
namespace {

constexpr std::size_t max_terms = 4096;
constexpr std::size_t max_degree = 64;

[[noreturn]] void refuse_size() { throw Refusal(0, "its arithmetic on indices is too large to analyse"); }

int position(const Monomial& monomial, int atom) {
  const auto at = std::find(monomial.begin(), monomial.end(), atom);
  return at == monomial.end() ? -1 : static_cast<int>(at - monomial.begin());
}

}  // namespace

void Polynomial::add(const Monomial& monomial, std::int64_t amount) {
  if (amount == 0) return;
  const auto term = terms_.try_emplace(monomial, 0).first;
  if (__builtin_add_overflow(term->second, amount, &term->second) || term->second == INT64_MIN ||
      terms_.size() > max_terms || monomial.size() > max_degree)
    refuse_size();
  if (term->second == 0) terms_.erase(term);
}

std::optional<std::int64_t> Polynomial::constant() const {
  if (terms_.empty()) return 0;
  return terms_.rbegin()->first.empty() ? std::optional(terms_.begin()->second) : std::nullopt;
}

std::int64_t Polynomial::coefficient(const Monomial& monomial) const {
  const auto term = terms_.find(monomial);
  return term == terms_.end() ? 0 : term->second;
}

std::set<int> Polynomial::atoms() const {
  std::set<int> found;
  for (const auto& [monomial, amount] : terms_) found.insert(monomial.begin(), monomial.end());
  return found;
}

Polynomial Polynomial::factor_of(int atom) const {
  Polynomial factor;
  for (const auto& [monomial, amount] : terms_) {
    const int at = position(monomial, atom);
    if (at < 0) continue;
    Monomial rest = monomial;
    rest.erase(rest.begin() + at);
    factor.add(rest, amount);
  }
  return factor;
}

Polynomial Polynomial::with(int atom, const Polynomial& value) const {
  Polynomial result = *this;
  result.replace(atom, value);
  return result;
}

void Polynomial::replace(int atom, const Polynomial& value) {
  Polynomial factor = factor_of(atom);
  if (factor.terms_.empty()) return;
  std::erase_if(terms_, [&](const auto& term) { return position(term.first, atom) >= 0; });
  if (value.terms_.empty()) return;
  factor.replace(atom, value);
  const Polynomial product = factor * value;
  for (const auto& [monomial, amount] : product.terms_) add(monomial, amount);
}

std::optional<Polynomial> Polynomial::divided_by(const Polynomial& divisor) const {
  if (divisor.terms_.empty()) return std::nullopt;
  const auto& [leading, leading_amount] = *divisor.terms_.rbegin();
  Polynomial quotient;
  for (Polynomial rest = *this; !rest.terms_.empty();) {
    const auto [monomial, amount] = *rest.terms_.rbegin();
    if (amount % leading_amount != 0 ||
        !std::includes(monomial.begin(), monomial.end(), leading.begin(), leading.end()))
      return std::nullopt;
    Monomial extra;
    std::set_difference(monomial.begin(), monomial.end(), leading.begin(), leading.end(),
                        std::back_inserter(extra));
    quotient.add(extra, amount / leading_amount);
    rest = rest - Polynomial(extra, amount / leading_amount) * divisor;
  }
  return quotient;
}

bool Polynomial::contains(const Polynomial& part) const {
  return std::ranges::all_of(part.terms_,
                             [&](const auto& term) { return coefficient(term.first) == term.second; });
}

Polynomial operator+(Polynomial a, const Polynomial& b) {
  for (const auto& [monomial, amount] : b.terms_) a.add(monomial, amount);
  return a;
}

Polynomial operator-(Polynomial a, const Polynomial& b) {
  for (const auto& [monomial, amount] : b.terms_) a.add(monomial, -amount);
  return a;
}

Polynomial operator*(const Polynomial& a, const Polynomial& b) {
  Polynomial product;
  for (const auto& [left, left_amount] : a.terms_) {
    for (const auto& [right, right_amount] : b.terms_) {
      Monomial monomial(left.size() + right.size());
      std::merge(left.begin(), left.end(), right.begin(), right.end(), monomial.begin());
      std::int64_t amount = 0;
      if (__builtin_mul_overflow(left_amount, right_amount, &amount)) refuse_size();
      product.add(monomial, amount);
    }
  }
  return product;
}

}  // namespace perceptile::translate::compiler
