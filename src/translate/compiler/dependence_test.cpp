// The dependence test. An index is a sum of terms, each a stride times something that varies. If the terms
// can be ordered so that each stride exceeds the span of all those before it, then equal indices have equal
// terms, as equal numbers have equal digits.
#include "translate/compiler/dependence.hpp"

#include <algorithm>
#include <utility>

namespace perceptile::translate::compiler {
namespace {

constexpr int max_orders = 120;
/// A condition that fails for loops this long is not worth a test.
constexpr int long_loop = 64;

struct Term {
  Polynomial stride;
  Polynomial in_a, in_b;
  bool must_agree;
  int depth;
};

/// The terms of `index` that are multiples of `stride`.
Polynomial multiples_of(const Atoms& atoms, Polynomial index, const Polynomial& stride) {
  Polynomial found;
  while (const std::optional<int> atom = atoms.innermost(index)) {
    if (index.factor_of(*atom).divided_by(stride)) found = found + index - index.with(*atom, 0);
    index = index.with(*atom, 0);
  }
  if (index.divided_by(stride)) return found + index;
  for (const auto& [monomial, amount] : index.terms()) {
    if (Polynomial(monomial, amount).divided_by(stride)) found = found + Polynomial(monomial, amount);
  }
  return found;
}

/// Undoes the flattening of loops: `i / w` and `i % w` become two counters, the mixed-radix digits of `i`.
class Delineariser {
 public:
  Delineariser(Atoms& atoms, Ranges ranges) : atoms_(atoms), ranges_(std::move(ranges)) {}

  /// Removes as many quotients and remainders as it can. A later call may split the result's counters
  /// further.
  Polynomial resolve(const Polynomial& value);
  /// The atoms that together determine these counters.
  [[nodiscard]] std::vector<int> digits_of(const std::vector<int>& counters) const;
  /// In a chain that ends in `rest % batch`, the last quotient is in no index. This takes it out of `digits`,
  /// on the condition that it is always 0.
  void drop_overflow(std::vector<int>& digits, const Polynomial& a, const Polynomial& b);
  /// The ranges, with the assumptions that the splits needed.
  [[nodiscard]] const Ranges& ranges() const { return ranges_; }

 private:
  [[nodiscard]] Polynomial expanded(Polynomial value) const;
  std::optional<Polynomial> divide(int atom);
  bool is_within(const Polynomial& value, const Polynomial& end);

  Atoms& atoms_;
  Ranges ranges_;
  std::vector<std::pair<int, Polynomial>> splits_;
  std::set<int> leading_;              ///< the quotients by sizes
  std::map<int, Polynomial> results_;  ///< what each quotient and remainder atom resolves to
  std::map<int, int> rotations_;       ///< for a counter i, the digit that (i + shift) % n is
};

Polynomial Delineariser::expanded(Polynomial value) const {
  for (const auto& [counter, digits] : splits_) value = value.with(counter, digits);
  return value;
}

Polynomial Delineariser::resolve(const Polynomial& value) {
  Polynomial resolved = value;
  for (const int atom : value.atoms()) {
    const Atom& term = atoms_[atom];
    if (!term.varies || (term.kind != Atom::Kind::quotient && term.kind != Atom::Kind::remainder)) continue;
    if (!results_.contains(atom)) {
      const Polynomial result = divide(atom).value_or(Polynomial::of(atom));
      results_.emplace(atom, result);
    }
    resolved = resolved.with(atom, results_.at(atom));
  }
  return expanded(resolved);
}

bool Delineariser::is_within(const Polynomial& value, const Polynomial& end) {
  const std::optional<Polynomial> low = ranges_.lower_bound(value);
  const std::optional<Polynomial> high = ranges_.upper_bound(value);
  return low && high && ranges_.facts().prove(*low) && ranges_.facts().prove(end - *high - 1);
}

std::optional<Polynomial> Delineariser::divide(int atom) {
  const bool wants_quotient = atoms_[atom].kind == Atom::Kind::quotient;
  const Polynomial divisor = atoms_[atom].right;
  if (atoms_.varies(divisor) || !ranges_.assume(divisor - 1)) return std::nullopt;
  const Polynomial dividend = resolve(atoms_[atom].left);
  // C's division rounds toward zero, and so splits only what is not negative.
  const std::optional<Polynomial> min_dividend = ranges_.lower_bound(dividend);
  if (!min_dividend || !ranges_.assume(*min_dividend)) return std::nullopt;
  Polynomial whole;
  for (const int part : dividend.atoms()) {
    const Polynomial factor = dividend.factor_of(part);
    if (atoms_[part].varies && !atoms_.varies(factor))
      whole = whole + factor.divided_by(divisor).value_or(0) * Polynomial::of(part);
  }
  const Polynomial rest = dividend - whole * divisor;
  if (is_within(rest, divisor)) return wants_quotient ? whole : rest;

  for (const int counter : rest.atoms()) {
    const Atom& term = atoms_[counter];
    const Polynomial factor = rest.factor_of(counter);
    const Polynomial lower = rest.with(counter, 0);
    const std::optional<Polynomial> base = divisor.divided_by(factor);
    if (term.kind != Atom::Kind::counter || !base || atoms_.varies(factor) || atoms_.varies(term.right))
      continue;
    if (is_within(lower, factor) && !atoms_.varies(term.left) && ranges_.assume(term.left)) {
      const std::optional<Polynomial> exact = (term.right + 1).divided_by(*base);
      const Polynomial last = exact ? *exact - 1 : atoms_.combine(Atom::Kind::quotient, term.right, *base);
      const Polynomial high = atoms_.add({Atom::Kind::counter, 0, last});
      const Polynomial low = atoms_.add({Atom::Kind::counter, 0, *base - 1});
      ranges_.facts().add(last);
      ranges_.facts().add(*base - 1);
      if (!base->constant()) leading_.merge(high.atoms());
      splits_.emplace_back(counter, high * *base + low);
      return wants_quotient ? whole + high : lower + factor * low;
    }
    if (!wants_quotient && factor == 1 && !atoms_.varies(lower) &&
        ranges_.assume(divisor - 1 - term.right + term.left)) {
      Polynomial digit = atoms_.add({Atom::Kind::counter, 0, divisor - 1});
      rotations_[counter] = *digit.atoms().begin();
      return digit;
    }
  }
  return std::nullopt;
}

void Delineariser::drop_overflow(std::vector<int>& digits, const Polynomial& a, const Polynomial& b) {
  if (digits.size() < 3) return;
  std::erase_if(digits, [&](int digit) {
    return leading_.contains(digit) && a.factor_of(digit) == 0 && b.factor_of(digit) == 0 &&
           ranges_.assume(-atoms_[digit].right);
  });
}

std::vector<int> Delineariser::digits_of(const std::vector<int>& counters) const {
  std::vector<int> found;
  for (const int counter : counters) {
    for (const int atom : expanded(Polynomial::of(counter)).atoms()) {
      if (atoms_[atom].varies) found.push_back(rotations_.contains(atom) ? rotations_.at(atom) : atom);
    }
  }
  return found;
}

class DependenceTest {
 public:
  DependenceTest(Atoms& atoms, const Access& a, const Access& b)
      : atoms_(atoms), a_(a), b_(b), facts_(atoms, invariant_facts(atoms, a)) {
    for (const Polynomial& fact : invariant_facts(atoms, b)) facts_.add(fact);
  }

  Proof prove(const std::vector<int>& counters) {
    const Ranges plain(atoms_, facts_);
    by_strides(a_.index, b_.index, counters, plain);
    if (!is_done()) {
      Delineariser delineariser(atoms_, plain);
      delineariser.resolve(a_.index);
      const Polynomial second = delineariser.resolve(b_.index);
      const Polynomial first = delineariser.resolve(a_.index);
      std::vector<int> parts = delineariser.digits_of(counters);
      delineariser.drop_overflow(parts, first, second);
      if (first != a_.index || second != b_.index)
        by_strides(first, delineariser.resolve(b_.index), parts, delineariser.ranges());
    }
    if (!is_done() && a_.index != b_.index) by_distance(plain, counters);
    const std::ptrdiff_t others = std::ssize(found_);
    if (!is_done()) by_tested_quotients(plain, counters);
    // A proof that ignores such a test assumes much more, in as few conditions.
    std::ranges::rotate(found_, found_.begin() + others);
    std::ranges::stable_sort(found_, {}, &Conditions::size);
    const bool has_tie = found_.size() > 1 && !is_done() && found_[1].size() == found_[0].size();
    const auto others_start = found_.begin() + std::min<std::ptrdiff_t>(std::ssize(found_), has_tie ? 2 : 1);
    Proof proof{{found_.begin(), others_start}};
    // The shortest proofs may hold only for short loops.
    const auto suits_any_count = [&](const Conditions& conditions) {
      return !limits_count(conditions, counters);
    };
    if (const auto general = std::ranges::find_if(found_, suits_any_count);
        general >= others_start && general != found_.end())
      proof.alternatives.push_back(*general);
    return proof;
  }

 private:
  [[nodiscard]] bool is_done() const { return std::ranges::any_of(found_, &Conditions::empty); }

  /// The stride's absolute value. A wrong guess at its sign only makes the proof fail. The facts settle the
  /// sign of a difference of sizes, as in width - taps + 1.
  [[nodiscard]] Polynomial magnitude(const Polynomial& stride) const {
    const Polynomial guess = stride.terms().rbegin()->second < 0 ? -stride : stride;
    return facts_.prove(-guess - 1) ? -guess : guess;
  }

  [[nodiscard]] bool limits_count(const Conditions& conditions, const std::vector<int>& counters) const {
    std::set<int> ends;
    for (const int counter : counters) ends.merge(atoms_[counter].right.atoms());
    return std::ranges::any_of(conditions, [&](const Polynomial& condition) {
      return std::ranges::any_of(ends, [&](int end) { return condition.factor_of(end) != 0; });
    });
  }

  void accept(const Ranges& ranges, Facts typical) {
    for (const Polynomial& condition : ranges.assumed) {
      if (typical.prove(-condition - 1)) return;
      typical.add(condition);
    }
    if (std::ranges::count(found_, ranges.assumed) == 0) found_.push_back(ranges.assumed);
  }

  /// The facts, plus the assumption that each loop has more than a few iterations.
  [[nodiscard]] Facts typical_facts(const Polynomial& a, const Polynomial& b,
                                    const std::vector<int>& counters) const {
    Facts typical = facts_;
    std::set<int> all = a.atoms();
    all.merge(b.atoms());
    for (const int atom : all) {
      const Polynomial span = atoms_[atom].right - atoms_[atom].left;
      if (atoms_[atom].kind == Atom::Kind::counter && !atoms_.varies(span) && !span.constant())
        typical.add(span - (std::ranges::count(counters, atom) > 0 ? long_loop : 1));
    }
    return typical;
  }

  /// The greatest value of `first - second`, where the two are evaluated in any two iterations.
  std::optional<Polynomial> excess(Ranges& ranges, const Polynomial& first, const Access& one,
                                   const Polynomial& second, const Access& other) {
    const std::optional<Polynomial> high = ranges.upper_bound(tightened(atoms_, first, one.limits));
    const std::optional<Polynomial> low =
        high ? ranges.lower_bound(tightened(atoms_, second, other.limits)) : std::nullopt;
    return low ? std::optional(*high - *low) : std::nullopt;
  }

  bool exceeds(Ranges& ranges, const Polynomial& stride, const Polynomial& in_a, const Polynomial& in_b) {
    const std::optional<Polynomial> up = excess(ranges, in_a, a_, in_b, b_);
    if (!up || !ranges.assume(stride - *up - 1)) return false;
    const std::optional<Polynomial> down = excess(ranges, in_b, b_, in_a, a_);
    return down && ranges.assume(stride - *down - 1);
  }

  /// The one value that a test such as `i == 0` leaves to a counter.
  [[nodiscard]] std::optional<Polynomial> pinned(const Access& access, int counter) const {
    for (const Polynomial& limit : access.limits) {
      Polynomial value = Polynomial::of(counter) - limit;
      if (!atoms_.varies(value) && std::ranges::count(access.limits, -limit) > 0) return value;
    }
    return std::nullopt;
  }

  void by_strides(Polynomial a, Polynomial b, const std::vector<int>& counters, const Ranges& ranges) {
    typical_ = typical_facts(a, b, counters);
    std::vector<Term> terms;
    for (const int counter : counters) {
      const Polynomial counter_atom = Polynomial::of(counter);
      const auto at_a = pinned(a_, counter);
      const auto at_b = pinned(b_, counter);
      if (at_a && at_a == at_b) continue;
      if (at_a) a = a + (b.factor_of(counter) - a.factor_of(counter)) * (counter_atom - *at_a);
      if (at_b) b = b + (a.factor_of(counter) - b.factor_of(counter)) * (counter_atom - *at_b);
      const Polynomial stride = a.factor_of(counter);
      if (stride == 0 || stride != b.factor_of(counter) || atoms_.varies(stride)) return;
      terms.push_back({.stride = magnitude(stride),
                       .in_a = stride * counter_atom,
                       .in_b = stride * counter_atom,
                       .must_agree = true,
                       .depth = counter});
      a = a.with(counter, 0);
      b = b.with(counter, 0);
    }
    if (terms.empty()) return accept(ranges, typical_);
    const auto add_free = [&](std::vector<Term>& list, const Polynomial& stride, const Polynomial& part,
                              bool is_a, int depth) {
      auto term = std::ranges::find_if(
          list, [&](const Term& one) { return !one.must_agree && one.stride == magnitude(stride); });
      if (term == list.end())
        term = list.insert(
            term, {.stride = magnitude(stride), .in_a = 0, .in_b = 0, .must_agree = false, .depth = depth});
      Polynomial& sum = is_a ? term->in_a : term->in_b;
      sum = sum + part;
    };
    for (Polynomial* index : {&a, &b}) {
      while (const std::optional<int> atom = atoms_.innermost(*index)) {
        const Polynomial factor = index->factor_of(*atom);
        add_free(terms, atoms_.varies(factor) ? 1 : factor, factor * Polynomial::of(*atom), index == &a,
                 *atom);
        *index = index->with(*atom, 0);
      }
    }

    // A fixed distance is either an offset below every stride, as in a[3 * i + 1], or a separate term, as in
    // a[i + n].
    const Polynomial distance = a - b;
    const auto search = [&](std::vector<Term> list, const Polynomial& offset) {
      const auto size = [](const Term& term) {
        return std::tuple(term.stride.terms().rbegin()->first.size(), term.stride.terms().rbegin()->second,
                          -term.depth);
      };
      std::ranges::stable_sort(list, {}, size);
      orders_ = 0;
      order_terms(list, offset, 0, ranges, std::nullopt, 0);
    };
    search(terms, distance);
    if (distance == 0) return;
    std::vector<Term> whole = terms;
    add_free(whole, distance, distance, true, 0);
    search(whole, 0);
    if (distance.terms().size() == 1) return;
    for (const auto& [monomial, amount] : distance.terms())
      add_free(terms, {monomial, amount}, {monomial, amount}, true, 0);
    search(terms, 0);
  }

  /// Tries each term as the next in the order. A free term's stride need not exceed the span below it if the
  /// term is at the bottom, or directly above a free term whose stride, `run`, divides its stride. `run` is
  /// empty at the bottom, and 0 above any other term.
  void order_terms(const std::vector<Term>& terms, const Polynomial& in_a, const Polynomial& in_b,
                   const Ranges& ranges, const std::optional<Polynomial>& run, std::size_t first_free) {
    if (terms.empty()) return accept(ranges, typical_);
    for (std::size_t at = 0; at < terms.size() && !is_done() && orders_ < max_orders; ++at) {
      const Term& term = terms[at];
      const bool is_easy = !term.must_agree && (!run || term.stride.divided_by(*run));
      if (is_easy && at < first_free) continue;
      ++orders_;
      Ranges next = ranges;
      if (!is_easy && !exceeds(next, term.stride, in_a, in_b)) continue;
      if (next.assumed.size() > ranges.assumed.size() && typical_.prove(-next.assumed.back() - 1)) continue;
      std::vector<Term> rest = terms;
      rest.erase(rest.begin() + static_cast<std::ptrdiff_t>(at));
      order_terms(rest, in_a + term.in_a, in_b + term.in_b, next,
                  is_easy           ? run
                  : term.must_agree ? 0
                                    : term.stride,
                  is_easy ? at : 0);
    }
  }

  /// Handles accesses under a condition such as `i % step == 0` or `i / width > 0`.
  void by_tested_quotients(const Ranges& plain, const std::vector<int>& counters) {
    const auto is_other = [&](const Polynomial& limit) {
      const std::set<int> tested = limit.atoms();
      const Atom::Kind kind = tested.size() == 1 ? atoms_[*tested.begin()].kind : Atom::Kind::unknown;
      return !atoms_.varies(limit) || (kind != Atom::Kind::quotient && kind != Atom::Kind::remainder);
    };
    for (Access* access : {&a_, &b_}) std::erase_if(access->limits, is_other);
    if (a_.limits.empty() && b_.limits.empty()) return;
    Delineariser delineariser(atoms_, plain);
    // The second round applies the splits that came late in the first.
    for (Access* access : {&a_, &b_, &a_, &b_}) {
      for (Polynomial& limit : access->limits) limit = delineariser.resolve(limit);
      access->index = delineariser.resolve(access->index);
    }
    by_strides(a_.index, b_.index, delineariser.digits_of(counters), delineariser.ranges());
    if (!is_done() && a_.index != b_.index)
      by_distance(delineariser.ranges(), delineariser.digits_of(counters));
  }

  /// Proves that the two accesses never touch the same element, in any iterations.
  void by_distance(const Ranges& plain, const std::vector<int>& counters) {
    typical_ = typical_facts(a_.index, b_.index, counters);
    const auto apart = [&](Ranges ranges, const Polynomial& in_a, const Polynomial& in_b, bool a_is_lower) {
      const auto overlap =
          a_is_lower ? excess(ranges, in_a, a_, in_b, b_) : excess(ranges, in_b, b_, in_a, a_);
      if (overlap && ranges.assume(-*overlap - 1)) accept(ranges, typical_);
    };
    for (const bool a_is_lower : {true, false}) apart(plain, a_.index, b_.index, a_is_lower);
    for (const int atom : a_.index.atoms()) {
      const Polynomial stride = magnitude(a_.index.factor_of(atom));
      if (!atoms_[atom].varies || atoms_.varies(stride) || stride == 1 || is_done()) continue;
      const Polynomial rows_a = multiples_of(atoms_, a_.index, stride);
      const Polynomial rows_b = multiples_of(atoms_, b_.index, stride);
      const Polynomial column_a = a_.index - rows_a;
      const Polynomial column_b = b_.index - rows_b;
      const std::optional<int64_t> gap = (column_a - column_b).constant();
      if (gap && !atoms_.varies(column_a) && stride.constant() && *gap % *stride.constant() != 0)
        accept(plain, typical_);
      Ranges ranges = plain;
      if (!exceeds(ranges, stride, column_a, column_b)) continue;
      for (const bool a_is_lower : {true, false}) apart(ranges, column_a, column_b, a_is_lower);

      // Opposite triangles of a matrix. Mirror images share the diagonal, but reach it in one iteration.
      const Polynomial row_a = *rows_a.divided_by(stride);
      const Polynomial row_b = *rows_b.divided_by(stride);
      const bool is_mirrored = row_a == column_b && row_b == column_a && a_.facts == b_.facts;
      for (const int sign : {1, -1}) {
        const Polynomial side_a = (row_a - column_a) * sign;
        const Polynomial side_b = (column_b - row_b) * sign;
        const Facts at_a(atoms_, a_.facts);
        const Facts at_b(atoms_, b_.facts);
        if (at_a.prove(side_a) && at_b.prove(side_b) &&
            (is_mirrored || at_a.prove(side_a - 1) || at_b.prove(side_b - 1)))
          accept(ranges, typical_);
      }
    }
  }

  Atoms& atoms_;
  Access a_, b_;
  Facts facts_;
  Facts typical_ = facts_;
  std::vector<Conditions> found_;
  int orders_ = 0;
};

}  // namespace

Conditions invariant_facts(const Atoms& atoms, const Access& access) {
  Conditions facts = access.facts;
  std::erase_if(facts, [&](const Polynomial& fact) { return atoms.varies(fact); });
  return facts;
}

Proof prove_independent(Atoms& atoms, const Access& a, const Access& b, const std::vector<int>& counters) {
  return DependenceTest(atoms, a, b).prove(counters);
}

}  // namespace perceptile::translate::compiler
