#include "translate/compiler/dependence.hpp"

#include <algorithm>

#include "translate/source.hpp"

namespace perceptile::translate::compiler {
namespace {

constexpr std::size_t max_accesses = 400;

Proof prove_in(AccessSet& access_set, std::size_t a, std::size_t b,
               const std::vector<const Statement*>& loops) {
  std::vector<int> counters(loops.size());
  std::ranges::transform(loops, counters.begin(),
                         [&](const Statement* loop) { return access_set.counters.at(loop); });
  return prove_independent(access_set.atoms, access_set.accesses[a], access_set.accesses[b], counters);
}

}  // namespace

DependenceAnalysis::DependenceAnalysis(const Statement& loop, const Environment& environment,
                                       bool assumes_invariant_loads)
    : primary_(collect_accesses(loop, environment, {.assumes_invariant_loads = assumes_invariant_loads})) {
  if (primary_.unknown_array_line != 0)
    throw Refusal(primary_.unknown_array_line, "it is not known which array this pointer points into");
  if (primary_.accesses.size() > max_accesses)
    throw Refusal(loop.line, "the loop has too many accesses to analyse");
  if (std::ranges::none_of(primary_.counters, [&](const auto& entry) {
        return primary_.atoms.varies(primary_.atoms[entry.second].left);
      }))
    return;
  tiled_ = collect_accesses(loop, environment,
                            {.counts_from_zero = true, .assumes_invariant_loads = assumes_invariant_loads});
  if (tiled_->accesses.size() != primary_.accesses.size()) tiled_.reset();
}

std::vector<std::pair<std::size_t, std::size_t>> DependenceAnalysis::pairs() const {
  std::vector<std::pair<std::size_t, std::size_t>> found;
  const std::vector<Access>& all = primary_.accesses;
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

Proof DependenceAnalysis::prove(std::size_t a, std::size_t b, const std::vector<const Statement*>& loops) {
  const auto is_like = [&](std::size_t one, std::size_t other) {
    return primary_.accesses[one].index == primary_.accesses[other].index &&
           primary_.accesses[one].facts == primary_.accesses[other].facts;
  };
  for (const CachedProof& cached : cache_) {
    if (cached.loops == loops && is_like(cached.a, a) && is_like(cached.b, b)) return cached.proof;
  }
  Proof proof = prove_in(primary_, a, b, loops);
  if (!proof.is_certain() && tiled_) {
    Proof other = prove_in(*tiled_, a, b, loops);
    for (Conditions& conditions : other.alternatives) {
      for (Polynomial& condition : conditions) condition = imported(condition);
    }
    if (other.is_certain() || !proof.is_possible()) proof = other;
  }
  cache_.push_back({.a = a, .b = b, .loops = loops, .proof = proof});
  return proof;
}

Proof DependenceAnalysis::prove_tallied(std::size_t a, std::size_t b, Var tally) {
  return prove_independent(primary_.atoms, primary_.accesses[a], primary_.accesses[b],
                           {primary_.tallies.at(tally)});
}

Proof DependenceAnalysis::prove_aligned(std::size_t a, const Statement& around_a, std::size_t b,
                                        const Statement& around_b, std::span<const Statement* const> loops) {
  std::vector<int> counters = {primary_.counters.at(&around_a)};
  for (const Statement* loop : loops) counters.push_back(primary_.counters.at(loop));
  Access other = primary_.accesses[b];
  other.index.replace(primary_.counters.at(&around_b), Polynomial::of(counters[0]));
  return prove_independent(primary_.atoms, primary_.accesses[a], other, counters);
}

/// Rewrites an invariant of the tiled access set in the atoms of the primary one.
Polynomial DependenceAnalysis::imported(const Polynomial& value) {
  Polynomial sum;
  for (const auto& [monomial, amount] : value.terms()) {
    Polynomial product = amount;
    for (const int atom : monomial) {
      const Atom& term = tiled_->atoms[atom];
      product =
          product * (term.expression
                         ? primary_.atoms.invariant(term.kind, term.expression, term.is_on_device)
                         : primary_.atoms.combine(term.kind, imported(term.left), imported(term.right)));
    }
    sum = sum + product;
  }
  return sum;
}

}  // namespace perceptile::translate::compiler
