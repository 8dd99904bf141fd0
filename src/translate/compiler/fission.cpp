#include "translate/compiler/fission.hpp"

#include <algorithm>

#include "translate/compiler/dependence.hpp"
#include "translate/source.hpp"

namespace perceptile::translate::compiler {

Guard analyse_fission(const Statement& loop, std::size_t shared, std::size_t split,
                      const Environment& environment, bool checks_overlap, Program& program) {
  DependenceAnalysis dependences(loop, environment, false);
  AccessSet& access_set = dependences.access_set();
  std::vector<Proof> needed = {{{access_set.assumed}}};
  for (const auto& [first, second] : dependences.pairs()) {
    const Access& a = access_set.accesses[first];
    const Access& b = access_set.accesses[second];
    if (b.position >= shared && (a.position < split) == (b.position < split)) continue;
    // What the shared statements read is read again later, and so must stay as it is.
    if (b.position < shared && a.position < split) throw Refusal(a.line, "the loop cannot be cut in two");
    for (const std::size_t with : {first, second}) {
      needed.push_back(dependences.prove(first, with, {&loop}));
      if (!needed.back().is_possible()) throw Refusal(a.line, "the loop cannot be cut in two");
    }
  }
  const auto never = [](Var, Var) { return false; };
  Guard guard = checks_overlap ? overlap_guard(access_set, environment, {}, never, needed, program) : Guard{};
  // No dry run comes before a fission, so an array that is indexed by data must be apart by its type.
  const auto is_apart = [&](const IndirectArray& indirect) {
    return std::ranges::none_of(access_set.accesses, [&](const Access& access) {
      return access.store != nullptr && may_alias(*access.array->type.element, *indirect.array->type.element);
    });
  };
  if (std::ranges::all_of(guard.indirect_arrays, is_apart))
    guard = {.extents = guard.extents, .tests = guard.tests};
  if (guard.checks_passed) throw Refusal(loop.line, "the loop cannot be cut in two");
  const std::vector<Expr> tests = tests_for(access_set.atoms, needed, {}, loop.line);
  guard.tests.insert(guard.tests.begin(), tests.begin(), tests.end());
  return guard;
}

}  // namespace perceptile::translate::compiler
