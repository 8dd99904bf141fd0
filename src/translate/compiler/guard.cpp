#include "translate/compiler/guard.hpp"

#include <algorithm>
#include <utility>

#include "translate/source.hpp"

namespace perceptile::translate::compiler {
namespace {

/// The greatest of some values, each of which counts only where its facts hold.
class Maximum {
 public:
  void add(const Polynomial& value, const Facts& facts) { values_.emplace_back(value, facts); }

  [[nodiscard]] Expr expression(const Atoms& atoms, int sign, int otherwise) const {
    Conditions kept;
    const auto is_covered = [](const auto& entry, const Conditions& by) {
      return std::ranges::any_of(
          by, [&](const Polynomial& other) { return entry.second.prove(other - entry.first); });
    };
    for (auto candidate = values_.begin(); candidate != values_.end(); ++candidate) {
      if (is_covered(*candidate, kept)) continue;
      kept.push_back(candidate->first);
      for (std::size_t at = kept.size() - 1; at-- > 0;) {
        Conditions others = kept;
        others.erase(others.begin() + static_cast<std::ptrdiff_t>(at));
        if (std::all_of(values_.begin(), candidate + 1,
                        [&](const auto& earlier) { return is_covered(earlier, others); }))
          kept = others;
      }
    }
    Expr result;
    for (const Polynomial& value : kept) {
      const Expr term = atoms.expression(value * sign);
      result = result ? extreme(sign > 0 ? "larger" : "smaller", result, term) : term;
    }
    return result ? result : number(otherwise);
  }

 private:
  std::vector<std::pair<Polynomial, Facts>> values_;
};

struct ArrayRange {
  Maximum before, end;  ///< the negated first index, and one past the last
  bool is_written = false;
  bool has_direct_access = false;
  int indirect_line = 0;      ///< the line of an index that comes from data, or 0
  std::vector<Proof> needed;  ///< what must hold for the bounds to be valid
  Expr extent;
  Expr direct_extent;  ///< the part that the launcher can compute, if any
};

void widen(ArrayRange& range, const Access& access, Atoms& atoms, const Conditions& known) {
  Conditions facts = invariant_facts(atoms, access);
  facts.insert(facts.end(), known.begin(), known.end());
  const Polynomial index = tightened(atoms, access.index, access.limits);
  ArrayRange wider = range;
  for (const int sign : {1, -1}) {
    Ranges ranges(atoms, Facts(atoms, facts));
    const std::optional<Polynomial> farthest = ranges.upper_bound(index * sign);
    if (!farthest || !atoms.is_on_host(*farthest)) {
      range.indirect_line = access.line;
      return;
    }
    (sign > 0 ? wider.end : wider.before)
        .add(ranges.simplified(*farthest) + (sign > 0 ? 1 : 0), ranges.facts());
    wider.needed.push_back({{ranges.assumed}});
  }
  range = std::move(wider);
  range.has_direct_access = true;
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
      const Expr conjunction = all_of(tests_of(conditions, single));
      either = conjunction && either ? binary(either, "||", conjunction) : conjunction;
      if (!conjunction) break;
    }
    if (either && std::ranges::none_of(tests, [&](const Expr& test) { return same(test, either); }))
      tests.push_back(either);
  }
  return tests;
}

Guard overlap_guard(AccessSet& access_set, const Environment& environment, const Conditions& known,
                    const std::function<bool(Var, Var)>& may_coincide, std::vector<Proof>& needed,
                    Program& program) {
  std::map<Var, ArrayRange, InOrderOfCreation> array_ranges;
  for (const Access& access : access_set.accesses) {
    if (access.array->storage == Variable::Storage::local)
      array_ranges[access.array].is_written |= access.store != nullptr;
  }
  Guard guard;
  if (array_ranges.size() < 2 ||
      std::ranges::none_of(array_ranges, [](const auto& entry) { return entry.second.is_written; }))
    return guard;
  for (auto access = access_set.accesses.begin(); access != access_set.accesses.end(); ++access) {
    const auto repeats = [&](const Access& earlier) {
      return earlier.array == access->array && earlier.index == access->index &&
             earlier.facts == access->facts;
    };
    if (array_ranges.contains(access->array) && std::none_of(access_set.accesses.begin(), access, repeats))
      widen(array_ranges[access->array], *access, access_set.atoms, known);
  }

  const Type extent_type = support_type("ByteExtent");
  for (auto& [array, range] : array_ranges) {
    const bool is_known = !environment.on_device.contains(array);
    if (!is_known) range.indirect_line = access_set.accesses.front().line;
    const auto storage = range.indirect_line != 0 ? Variable::Storage::global : Variable::Storage::local;
    range.extent = use(program.declare(array->name + "_extent", extent_type, storage));
    if (range.indirect_line != 0) {
      guard.indirect_arrays.push_back(
          {.array = array,
           .line = range.indirect_line,
           .extent = range.extent,
           .partial = use(program.declare(array->name + "_reached", extent_type))});
    } else {
      needed.insert(needed.end(), range.needed.begin(), range.needed.end());
    }
    if (!is_known || !range.has_direct_access) continue;
    range.direct_extent =
        range.indirect_line == 0 ? range.extent : use(program.declare(array->name + "_least", extent_type));
    const Expr first = range.before.expression(access_set.atoms, -1, 0);
    const Expr end = range.end.expression(access_set.atoms, 1, 1);
    guard.extents.push_back(
        assign(range.direct_extent, call("extent_of", extent_type, {use(array), first, end})));
  }
  if (!guard.indirect_arrays.empty())
    guard.checks_passed = use(program.declare("is_clear", bool_type(), Variable::Storage::global));
  for (auto a = array_ranges.begin(); a != array_ranges.end(); ++a) {
    for (auto b = std::next(a); b != array_ranges.end(); ++b) {
      if (!a->second.is_written && !b->second.is_written) continue;
      const bool is_on_host = a->second.indirect_line == 0 && b->second.indirect_line == 0;
      if (!is_on_host)
        guard.device_tests.push_back(call("are_apart", bool_type(), {a->second.extent, b->second.extent}));
      // On arrays that overlap, a dry run may go where the loop does not, so the launcher tests what it can
      // first.
      if (a->second.direct_extent && b->second.direct_extent)
        guard.tests.push_back(
            call("are_apart", bool_type(), {a->second.direct_extent, b->second.direct_extent}));
      if (!is_on_host || *a->first->type.element != *b->first->type.element ||
          !may_coincide(a->first, b->first))
        continue;
      const Expr coincide = binary(use(a->first), "==", use(b->first));
      guard.aliases.emplace_back(a->first, b->first);
      guard.tests.back() = binary(coincide, "||", guard.tests.back());
      guard.in_place = guard.in_place ? binary(guard.in_place, "||", coincide) : coincide;
    }
  }
  return guard;
}

}  // namespace perceptile::translate::compiler
