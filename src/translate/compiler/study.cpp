#include "translate/compiler/study.hpp"

#include <algorithm>

#include "translate/source.hpp"

namespace perceptile::translate::compiler {
namespace {

constexpr std::size_t max_accesses = 400;

Proof prove_in(Survey& own, std::size_t a, std::size_t b, const std::vector<const Statement*>& loops) {
  std::vector<int> counters(loops.size());
  std::ranges::transform(loops, counters.begin(),
                         [&](const Statement* loop) { return own.counters.at(loop); });
  return prove_independent(own.atoms, own.accesses[a], own.accesses[b], counters);
}

}  // namespace

Study::Study(const Statement& loop, const Surroundings& surroundings, bool trusts_reads)
    : main_(survey(loop, surroundings, {.trusts_reads = trusts_reads})) {
  if (main_.stray_line != 0)
    throw Refusal(main_.stray_line, "it is not known which array this pointer points into");
  if (main_.accesses.size() > max_accesses)
    throw Refusal(loop.line, "the loop has too many accesses to analyse");
  if (std::ranges::none_of(main_.counters,
                           [&](const auto& one) { return main_.atoms.varies(main_.atoms[one.second].left); }))
    return;
  tiled_ = survey(loop, surroundings, {true, trusts_reads});
  if (tiled_->accesses.size() != main_.accesses.size()) tiled_.reset();
}

std::vector<std::pair<std::size_t, std::size_t>> Study::pairs() const {
  std::vector<std::pair<std::size_t, std::size_t>> found;
  const std::vector<Access>& all = main_.accesses;
  for (std::size_t a = 0; a < all.size(); ++a) {
    if (all[a].store == nullptr) continue;
    found.emplace_back(a, a);
    for (std::size_t b = 0; b < all.size(); ++b) {
      const bool may_meet = all[a].array == all[b].array &&
                            (!all[a].field || !all[b].field || all[a].field->text == all[b].field->text);
      if (may_meet && (b > a || all[b].store == nullptr)) found.emplace_back(a, b);
    }
  }
  return found;
}

Proof Study::prove(std::size_t a, std::size_t b, const std::vector<const Statement*>& loops) {
  const auto is_like = [&](std::size_t one, std::size_t other) {
    return main_.accesses[one].index == main_.accesses[other].index &&
           main_.accesses[one].facts == main_.accesses[other].facts;
  };
  for (const Known& known : known_) {
    if (known.loops == loops && is_like(known.a, a) && is_like(known.b, b)) return known.proof;
  }
  Proof proof = prove_in(main_, a, b, loops);
  if (!proof.is_certain() && tiled_) {
    Proof other = prove_in(*tiled_, a, b, loops);
    for (Conditions& conditions : other.alternatives) {
      for (Polynomial& condition : conditions) condition = imported(condition);
    }
    if (other.is_certain() || !proof.is_possible()) proof = other;
  }
  known_.push_back({a, b, loops, proof});
  return proof;
}

Proof Study::prove_aligned(std::size_t a, const Statement& around_a, std::size_t b, const Statement& around_b,
                           std::span<const Statement* const> loops) {
  std::vector<int> counters = {main_.counters.at(&around_a)};
  for (const Statement* loop : loops) counters.push_back(main_.counters.at(loop));
  Access other = main_.accesses[b];
  other.index.replace(main_.counters.at(&around_b), Polynomial::of(counters[0]));
  return prove_independent(main_.atoms, main_.accesses[a], other, counters);
}

/// An invariant of the tiled survey, in the atoms of the main one.
Polynomial Study::imported(const Polynomial& value) {
  Polynomial sum;
  for (const auto& [monomial, amount] : value.terms()) {
    Polynomial product = amount;
    for (const int atom : monomial) {
      const Atom& own = tiled_->atoms[atom];
      product =
          product * (own.expression ? main_.atoms.given(own.kind, own.expression, own.is_on_device)
                                    : main_.atoms.combine(own.kind, imported(own.left), imported(own.right)));
    }
    sum = sum + product;
  }
  return sum;
}

}  // namespace perceptile::translate::compiler
