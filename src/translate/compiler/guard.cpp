#include "translate/compiler/guard.hpp"

#include <algorithm>
#include <utility>

#include "translate/source.hpp"

namespace perceptile::translate::compiler {
namespace {

/// The greatest of some values, each of which counts only where its facts hold.
class Greatest {
 public:
  void add(const Polynomial& value, const Facts& facts) { values_.emplace_back(value, facts); }

  [[nodiscard]] Expr expression(const Atoms& atoms, int sign, int otherwise) const {
    Conditions kept;
    const auto is_covered = [](const auto& own, const Conditions& by) {
      return std::ranges::any_of(
          by, [&](const Polynomial& other) { return own.second.prove(other - own.first); });
    };
    for (auto own = values_.begin(); own != values_.end(); ++own) {
      if (is_covered(*own, kept)) continue;
      kept.push_back(own->first);
      for (std::size_t at = kept.size() - 1; at-- > 0;) {
        Conditions others = kept;
        others.erase(others.begin() + static_cast<std::ptrdiff_t>(at));
        if (std::all_of(values_.begin(), own + 1,
                        [&](const auto& earlier) { return is_covered(earlier, others); }))
          kept = others;
      }
    }
    Expr result;
    for (const Polynomial& value : kept) {
      const Expr own = atoms.expression(value * sign);
      result = result ? extreme(sign > 0 ? "larger" : "smaller", result, own) : own;
    }
    return result ? result : number(otherwise);
  }

 private:
  std::vector<std::pair<Polynomial, Facts>> values_;
};

struct Reach {
  Greatest before, end;  ///< minus the first index, and one past the last
  bool is_written = false;
  int vague_line = 0;         ///< of an index that comes from data
  std::vector<Proof> needed;  ///< for the bounds to hold
  Expr extent;
};

void widen(Reach& reach, const Access& access, Atoms& atoms, const Conditions& known) {
  Conditions facts = invariant_facts(atoms, access);
  facts.insert(facts.end(), known.begin(), known.end());
  const Polynomial index = tightened(atoms, access.index, access.limits);
  for (const int sign : {1, -1}) {
    Ranges ranges(atoms, Facts(atoms, facts));
    const std::optional<Polynomial> farthest = ranges.highest(index * sign);
    if (!farthest || !atoms.is_on_host(*farthest)) {
      reach.vague_line = access.line;
      return;
    }
    (sign > 0 ? reach.end : reach.before)
        .add(ranges.simplified(*farthest) + (sign > 0 ? 1 : 0), ranges.facts());
    reach.needed.push_back({{ranges.assumed}});
  }
}

}  // namespace

Expr all_of(const std::vector<Expr>& tests) {
  Expr all;
  for (const Expr& test : tests) all = all ? binary(all, "&&", test) : test;
  return all;
}

std::vector<Expr> tests_for(Atoms& atoms, const std::vector<Proof>& proofs, const Conditions& known,
                            int line) {
  Conditions single;
  for (const Proof& proof : proofs) {
    if (proof.alternatives.size() != 1) continue;
    for (const Polynomial& condition : proof.alternatives[0]) {
      if (std::ranges::count(single, condition) == 0) single.push_back(condition);
    }
  }
  const auto tests_of = [&](Conditions conditions, const Conditions& given) {
    std::vector<Expr> tests;
    for (std::size_t at = 0; at < conditions.size(); ++at) {
      const Polynomial condition = std::exchange(conditions[at], 0);
      Facts others(atoms, given);
      for (const Polynomial& other : conditions) others.add(other);
      if (others.prove(condition)) continue;
      if (!atoms.is_on_host(condition))
        throw Refusal(line, "whether its iterations are independent depends on data");
      conditions[at] = condition;
      tests.push_back(atoms.test(Ranges(atoms, Facts(atoms, given)).simplified(condition)));
    }
    return tests;
  };
  std::vector<Expr> tests = tests_of(single, known);
  single.insert(single.begin(), known.begin(), known.end());
  for (const Proof& proof : proofs) {
    if (proof.alternatives.size() == 1) continue;
    Expr either;
    for (const Conditions& conditions : proof.alternatives) {
      const Expr own = all_of(tests_of(conditions, single));
      either = own && either ? binary(either, "||", own) : own;
      if (!own) break;
    }
    if (either && std::ranges::none_of(tests, [&](const Expr& test) { return same(test, either); }))
      tests.push_back(either);
  }
  return tests;
}

Guard overlap_guard(Survey& survey, const Surroundings& surroundings, const Conditions& known,
                    const std::function<bool(Var, Var)>& may_coincide, std::vector<Proof>& needed,
                    Program& program) {
  std::map<Var, Reach, InOrderOfCreation> reaches;
  for (const Access& access : survey.accesses) {
    if (access.array->storage == Variable::Storage::local)
      reaches[access.array].is_written |= access.store != nullptr;
  }
  Guard guard;
  if (reaches.size() < 2 ||
      std::ranges::none_of(reaches, [](const auto& one) { return one.second.is_written; }))
    return guard;
  for (auto access = survey.accesses.begin(); access != survey.accesses.end(); ++access) {
    const auto repeats = [&](const Access& earlier) {
      return earlier.array == access->array && earlier.index == access->index &&
             earlier.facts == access->facts;
    };
    if (reaches.contains(access->array) && std::none_of(survey.accesses.begin(), access, repeats))
      widen(reaches[access->array], *access, survey.atoms, known);
  }

  const Type extent_type{Type::Kind::record, "ByteExtent"};
  for (auto& [array, reach] : reaches) {
    if (surroundings.on_device.contains(array)) reach.vague_line = survey.accesses.front().line;
    const auto storage = reach.vague_line != 0 ? Variable::Storage::global : Variable::Storage::local;
    reach.extent = use(program.declare(array->name + "_extent", extent_type, storage));
    if (reach.vague_line != 0) {
      guard.unseen.push_back({array, reach.vague_line, reach.extent,
                              use(program.declare(array->name + "_reached", extent_type))});
    } else {
      needed.insert(needed.end(), reach.needed.begin(), reach.needed.end());
      const Expr first = reach.before.expression(survey.atoms, -1, 0);
      const Expr end = reach.end.expression(survey.atoms, 1, 1);
      guard.extents.push_back(assign(reach.extent, call("extent_of", extent_type, {use(array), first, end})));
    }
  }
  if (!guard.unseen.empty())
    guard.is_clear = use(program.declare("is_clear", bool_type(), Variable::Storage::global));
  for (auto a = reaches.begin(); a != reaches.end(); ++a) {
    for (auto b = std::next(a); b != reaches.end(); ++b) {
      if (!a->second.is_written && !b->second.is_written) continue;
      const bool is_seen = a->second.vague_line == 0 && b->second.vague_line == 0;
      (is_seen ? guard.tests : guard.device_tests)
          .push_back(call("are_apart", bool_type(), {a->second.extent, b->second.extent}));
      if (!is_seen || *a->first->type.element != *b->first->type.element || !may_coincide(a->first, b->first))
        continue;
      const Expr coincide = binary(use(a->first), "==", use(b->first));
      guard.twins.emplace_back(a->first, b->first);
      guard.tests.back() = binary(coincide, "||", guard.tests.back());
      guard.in_place = guard.in_place ? binary(guard.in_place, "||", coincide) : coincide;
    }
  }
  return guard;
}

}  // namespace perceptile::translate::compiler
