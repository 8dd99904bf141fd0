#include "translate/compiler/nest.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "translate/compiler/claims.hpp"
#include "translate/compiler/counted_loops.hpp"
#include "translate/compiler/dependence.hpp"
#include "translate/compiler/flow.hpp"
#include "translate/compiler/inspector.hpp"
#include "translate/source.hpp"

namespace perceptile::translate::compiler {
namespace {

constexpr int64_t short_loop = 8;
constexpr int64_t exact_in_float = int64_t{1} << 24;

/// What it takes for some loops' iterations to be independent.
struct Requirements {
  std::vector<Proof> needed;
  std::set<const Statement*> accumulated, atomic;
  std::map<Var, Expr, InOrderOfCreation>
      decreases;  ///< for each array of offsets, the test that it decreases
  std::optional<std::vector<Proof>> instead_of_atomics = std::vector<Proof>{};
};

bool never(Var /*one*/, Var /*other*/) { return false; }

/// The loop that ends a body, if what comes before it can be repeated by every thread.
const Statement* inner_loop(const Block& body, const Variables& shared) {
  if (body.empty()) return nullptr;
  const Block prefix(body.begin(), body.end() - 1);
  if (stores(prefix) || has_loop(prefix) || jumps(prefix, Statement::Kind::jump_break) ||
      !(assigned(prefix) & shared).empty())
    return nullptr;
  const Statement& last = body.back();
  if (last.kind == Statement::Kind::branch && last.other.empty())
    return inner_loop(last.body, shared | (referenced(prefix) & assigned(last.body)));
  return last.bounds && last.other.empty() ? &last : nullptr;
}

bool depends_on(const Atoms& atoms, const Polynomial& value, int counter) {
  return std::ranges::any_of(value.atoms(), [&](int atom) {
    const Atom& term = atoms[atom];
    return atom == counter || (atom > counter && term.varies &&
                               (term.kind == Atom::Kind::unknown || depends_on(atoms, term.left, counter) ||
                                depends_on(atoms, term.right, counter)));
  });
}

void require_counted(const Statement& loop) {
  if (!loop.bounds || !loop.other.empty())
    throw Refusal(loop.line, "the loop does not count by a fixed step to a fixed end");
}

class NestAnalysis {
 public:
  NestAnalysis(const Statement& loop, const Variables& after, const Environment& environment,
               bool scans = false)
      : loop_(loop),
        after_(after),
        changed_(assigned({loop})),
        environment_(environment),
        dependences_(loop, environment, true),
        segments_(segments_of(loop)) {
    find_reductions(after, scans);
    Variables live = after;
    for (const Statement* level = &loop; level != nullptr;
         level = scans ? nullptr : inner_loop(level->body, carried_)) {
      const Variables inside = live_in_body(*level, live).next;
      if (const std::optional<Refusal> obstacle = obstacle_to(*level, live, inside))
        record_obstacle(*obstacle, level);
      else
        candidates_.push_back(level);
      live = inside;
    }
  }

  Nest finish(bool checks_overlap, Program& program) {
    choose_loops();
    Requirements requirements = test_dependences(nest_.loops);
    AccessSet& access_set = dependences_.access_set();

    for (const Access& access : access_set.accesses) {
      const bool is_accumulated = requirements.accumulated.contains(access.store);
      nest_.stores = nest_.stores || (access.store != nullptr && !is_accumulated);
      const auto is_listed = [&](const Update& reduction) {
        return same(reduction.target, access.update->target);
      };
      if (is_accumulated && std::ranges::none_of(nest_.reductions, is_listed))
        nest_.reductions.push_back(*access.update);
    }
    nest_.atomic = requirements.atomic;
    if (!requirements.atomic.empty() && requirements.instead_of_atomics) {
      const std::vector<Expr> tests =
          tests_for(access_set.atoms, *requirements.instead_of_atomics, known_at_launch(), loop_.line);
      if (tests.empty()) nest_.atomic.clear();
      if (tests.size() <= 2) nest_.never_collides = all_of(tests);
    }

    const bool is_plain = requirements.atomic.empty() && requirements.accumulated.empty();
    const auto may_coincide = [&](Var a, Var b) {
      return is_plain && is_safe_in_place(a, b, requirements.needed) &&
             (nest_.scans.empty() || !reads_after_store(access_set, a, b));
    };
    for (const auto& [offsets, decreases] : requirements.decreases) violations_.push_back(decreases);
    try {
      add_guard(requirements.needed, may_coincide, checks_overlap, program);
    } catch (const Refusal&) {
      // The dry run may be possible so long as no array is passed twice.
      if (nest_.guard.aliases.empty()) throw;
      add_guard(requirements.needed, never, checks_overlap, program);
    }
    order_loops();
    if (nest_.scans.empty())
      nest_.sharing = analyse_inner_loops(loop_, nest_, after_, dependences_, requirements.needed);
    return nest_;
  }

  Nest finish_as_scan(bool checks_overlap, Program& program) {
    const AccessSet& access_set = dependences_.access_set();
    const Refusal refusal(loop_.line, "it is not a scan");
    if (nest_.scans.empty()) throw Refusal(refusal);
    for (const Access& access : access_set.accesses) {
      if (reads_after_store(access_set, access.array, access.array)) throw Refusal(refusal);
    }
    nest_.summary = summarise_iteration(loop_, nest_.scans, carried_, program);
    finish(checks_overlap, program);
    return nest_;
  }

  Nest finish_as_tested(bool checks_overlap, Program& program) {
    const AccessSet& access_set = dependences_.access_set();
    const Refusal refusal(loop_.line, "its iterations cannot be tested for dependences");
    take_loops_in_order(refusal);
    const Block work = thread_body(loop_, nest_);
    const bool relaxes = nest_.loops.size() == 2 && is_relaxation(work);
    nest_.writes_own_elements = true;
    for (const auto& [first, second] : dependences_.pairs()) {
      const Access& a = access_set.accesses[first];
      const Access& b = access_set.accesses[second];
      // Each item repeats what lies between the loops, which the source reads only once.
      if (!b.is_within(*nest_.loops.back())) throw Refusal(refusal);
      nest_.conflicting_stores.insert(a.store);
      // Without the range of an enclosing counter, a relaxation's proof assumes what never holds.
      const Proof proof = dependences_.prove(first, second, nest_.loops);
      if (relaxes && a.index != b.index ? proof.is_certain() : proof.is_possible()) continue;
      nest_.is_tested = true;
      if (relaxes ? first == second
                  : !is_intricate(access_set.atoms, a) && !is_intricate(access_set.atoms, b))
        throw Refusal(refusal);
      nest_.writes_own_elements = nest_.writes_own_elements && first != second;
    }
    if (!nest_.is_tested) throw Refusal(refusal);
    if (!relaxes) require_dry_run(work, access_set);
    return finish_with_claims(refusal, checks_overlap, program);
  }

  Nest finish_as_last_writer(bool checks_overlap, Program& program) {
    AccessSet& access_set = dependences_.access_set();
    const Refusal refusal(loop_.line, "its stores cannot be put in order");
    take_loops_in_order(refusal);
    for (const auto& [first, second] : dependences_.pairs()) {
      const Access& a = access_set.accesses[first];
      const Access& b = access_set.accesses[second];
      if (b.store == nullptr || a.update || b.update || a.store->target->type != b.store->target->type)
        throw Refusal(refusal);
      if (!dependences_.prove(first, second, nest_.loops).is_certain())
        nest_.conflicting_stores.insert({a.store, b.store});
    }
    return finish_with_claims(refusal, checks_overlap, program);
  }

 private:
  /// Items must be numbered in the order of the iterations.
  void take_loops_in_order(const Refusal& refusal) {
    const Statement* level = &loop_;
    for (std::size_t at = 0; at < candidates_.size() && candidates_[at] == level; ++at) {
      nest_.loops.push_back(level);
      level = inner_loop(level->body, carried_);
    }
    if (nest_.loops.empty() || !carried_.empty()) throw Refusal(refusal);
  }

  Nest finish_with_claims(const Refusal& refusal, bool checks_overlap, Program& program) {
    // Each item can make only so many claims.
    for_each_statement(nest_.loops.back()->body, [&](const Statement& inner) {
      if (inner.kind != Statement::Kind::loop) return;
      const auto refuse_conflicting = [&](const Statement& statement) {
        if (nest_.conflicting_stores.contains(&statement)) throw Refusal(refusal);
      };
      for_each_statement(inner.body, refuse_conflicting);
      for_each_statement(inner.other, refuse_conflicting);
    });
    const auto is_known = [&](const Statement* parallel_loop) {
      const Expr count = trip_count(*parallel_loop->bounds);
      return is_speculatable(without_traps(count)) && (used(count) & environment_.on_device).empty();
    };
    if (nest_.conflicting_stores.empty() || !std::ranges::all_of(nest_.loops, is_known))
      throw Refusal(refusal);
    nest_.stores = true;
    nest_.is_short = std::ranges::all_of(nest_.loops, is_short);
    add_guard({}, never, checks_overlap, program);
    return nest_;
  }

  /// What holds at every launch: each loop of the nest has at least one iteration.
  Conditions known_at_launch() {
    Conditions known;
    for (const Statement* level : nest_.loops) {
      const Atom& counter = dependences_.access_set().atoms[dependences_.access_set().counters.at(level)];
      known.push_back(counter.right - counter.left);
    }
    return known;
  }

  void add_guard(std::vector<Proof> needed, const std::function<bool(Var, Var)>& may_coincide,
                 bool checks_overlap, Program& program) {
    AccessSet& access_set = dependences_.access_set();
    const Conditions known = known_at_launch();
    needed.push_back({{access_set.assumed}});
    if (checks_overlap)
      nest_.guard = overlap_guard(access_set, environment_, known, may_coincide, needed, program);
    const Block work = with_assumption_checks(program);
    if (nest_.guard.checks_passed)
      nest_.guard.inspection = inspection_of(work, nest_.guard, environment_, program);
    std::vector<Expr> tests = tests_for(access_set.atoms, needed, known, loop_.line);
    for (const Statement* level : nest_.loops) add_float_test(*level, tests);
    nest_.guard.tests.insert(nest_.guard.tests.begin(), tests.begin(), tests.end());
  }

  /// A thread's work, with checks of the run-time assumptions.
  Block with_assumption_checks(Program& program) {
    if (violations_.empty() && nest_.privatised.empty()) return thread_body(loop_, nest_);
    Guard& guard = nest_.guard;
    const auto on_device = [&](const char* name) {
      return use(program.declare(name, bool_type(), Variable::Storage::global));
    };
    guard.violation = use(program.declare("doubt", bool_type()));
    guard.is_violated = on_device("is_doubted");
    if (!guard.checks_passed) guard.checks_passed = on_device("is_clear");
    guard.device_tests.push_back(negation(guard.is_violated));
    Block work;
    for (const Expr& violation : violations_)
      work.push_back(branch(violation, {assign(guard.violation, number(1)), {Statement::Kind::jump_return}}));
    append(work, thread_body(loop_, nest_));
    return with_read_checks(work, nest_.privatised, guard.violation, program);
  }

  /// Keeps the first obstacle, or the outermost loop's, for the refusal.
  void record_obstacle(const Refusal& obstacle, const Statement* level) {
    if (!obstacle_ || level == &loop_) obstacle_ = obstacle;
  }

  /// Classifies each variable that outlives an iteration as a reduction, a flag, a scan or privatisable. Any
  /// other kind rules out the nest.
  void find_reductions(const Variables& after, bool scans) {
    const Variables outliving =
        (changed_ & (after | live_before(loop_, {after}))) - Variables{loop_.bounds->counter};
    for (const Var variable : outliving) {
      Expr flag;
      const auto sets = [&](const Statement& statement) {
        if (statement.kind != Statement::Kind::assign || !statement.operation.empty() ||
            variable_of(statement.target) != variable)
          return false;
        flag = flag ? flag : statement.value;
        return used(flag).empty() && is_speculatable(flag) && same(flag, statement.value);
      };
      if (carried_.contains(variable)) continue;
      if (const std::optional<Update> reduction = reduction_of(loop_.body, variable)) {
        nest_.reductions.push_back(*reduction);
      } else if (is_only_target(loop_.body, variable, sets)) {
        nest_.flags.insert(variable);
      } else if (scans && add_scan(variable, after)) {
        continue;
      } else if (!scans && !after.contains(variable) &&
                 seems_privatisable(loop_, variable, environment_.unset.contains(variable))) {
        nest_.privatised.insert(variable);
      } else {
        throw Refusal(loop_.line, variable->name + " keeps its value from one iteration to the next");
      }
      carried_.insert(variable);
    }
  }

  bool add_scan(Var variable, const Variables& after) {
    const std::optional<Scan> scan = scan_of(loop_, variable, after);
    if (!scan) return false;
    nest_.scans.push_back(*scan);
    carried_.insert(scan->variable);
    if (scan->compensation != nullptr) carried_.insert(scan->compensation);
    return true;
  }

  [[nodiscard]] std::optional<Refusal> obstacle_to(const Statement& level, const Variables& after,
                                                   const Variables& inside) const {
    const LoopBounds& bounds = *level.bounds;
    const bool is_outermost = &level == &loop_;
    if (jumps(level.body, Statement::Kind::jump_break)) return Refusal(level.line, "the loop may end early");
    const Variables carried = (assigned(level.body) & inside) - carried_;
    if (!carried.empty())
      return Refusal(level.line,
                     (*carried.begin())->name + " keeps its value from one iteration to the next");
    const auto counter = dependences_.access_set().counters.find(&level);
    const Expr count = without_traps(trip_count(bounds));
    int assignments = 0;
    for_each_statement(Block{loop_}, [&](const Statement& statement) {
      assignments += (statement.bounds && statement.bounds->counter == bounds.counter) ||
                             (statement.kind == Statement::Kind::assign &&
                              variable_of(statement.target) == bounds.counter)
                         ? 1
                         : 0;
    });
    const bool is_fixed = is_outermost || (is_speculatable(count) && (used(count) & changed_).empty() &&
                                           assignments == 1 && !after.contains(bounds.counter));
    if (!is_fixed || counter == dependences_.access_set().counters.end() ||
        dependences_.access_set().atoms[counter->second].kind != Atom::Kind::counter)
      return Refusal(level.line, "the number of iterations is not known beforehand");
    return std::nullopt;
  }

  [[nodiscard]] bool is_fixed_place(const Expr& place) const {
    const Expr& whole = is(place, Node::Kind::field) ? place->operands[0] : place;
    return is(whole, Node::Kind::element) && (used(place) & changed_).empty() &&
           is_speculatable(whole->operands[1]) &&
           (variable_of(whole->operands[0]) != nullptr || is_speculatable(whole->operands[0]));
  }

  /// Whether the two accesses can meet only in one row of a sparse matrix.
  bool keeps_to_segments(std::size_t first, std::size_t second, std::span<const Statement* const> inner,
                         Requirements& requirements) {
    const std::vector<Access>& all = dependences_.access_set().accesses;
    const auto a = segments_.find(all[first].position);
    const auto b = segments_.find(all[second].position);
    if (a == segments_.end() || b == segments_.end() || a->second.offsets != b->second.offsets) return false;
    const auto is_of_offsets = [&](const Access& access) { return access.array == a->second.offsets; };
    const auto moves_them = [&](const Access& access) {
      return is_of_offsets(access) && access.store != nullptr;
    };
    if (std::ranges::none_of(all, is_of_offsets) || std::ranges::any_of(all, moves_them)) return false;
    const Proof proof =
        dependences_.prove_aligned(first, loop_.body[a->first], second, loop_.body[b->first], inner);
    if (!proof.is_possible()) return false;
    requirements.needed.push_back(proof);
    requirements.decreases.emplace(a->second.offsets, a->second.decreases);
    return true;
  }

  /// Whether the two are stores of a compaction, each at a tally that its own iteration raises.
  bool are_packed(std::size_t first, std::size_t second, Requirements& requirements) {
    const AccessSet& access_set = dependences_.access_set();
    for (const Scan& scan : nest_.scans) {
      if (!access_set.tallies.contains(scan.variable)) continue;
      const std::set<const Statement*> counted = statements_counted_by(loop_.body, scan.variable);
      if (!counted.contains(access_set.accesses[first].store) ||
          !counted.contains(access_set.accesses[second].store))
        continue;
      const Proof proof = dependences_.prove_tallied(first, second, scan.variable);
      if (!proof.is_possible()) continue;
      requirements.needed.push_back(proof);
      return true;
    }
    return false;
  }

  /// Throws a Refusal if two iterations may collide.
  Requirements test_dependences(const std::vector<const Statement*>& loops) {
    Requirements requirements;
    const auto is_sign_test = [](const Polynomial& condition) { return (condition + 1).terms().size() == 1; };
    for (const auto& [first, second] : dependences_.pairs()) {
      const Access& a = dependences_.access_set().accesses[first];
      const Access& b = dependences_.access_set().accesses[second];
      const Proof proof = dependences_.prove(first, second, loops);
      const bool commute = a.update && b.update && a.update->operation == b.update->operation &&
                           a.update->target->type.bytes >= 4 &&
                           a.update->target->type == b.update->target->type;
      if (proof.is_certain() ||
          (a.stores_invariant && b.stores_invariant && same(a.store->value, b.store->value)))
        continue;
      if (proof.is_possible() && (!commute || std::ranges::all_of(proof.alternatives[0], is_sign_test))) {
        requirements.needed.push_back(proof);
      } else if (!commute) {
        if (loops[0] == &loop_ &&
            (keeps_to_segments(first, second, std::span(loops).subspan(1), requirements) ||
             are_packed(first, second, requirements)))
          continue;
        const char* const other = b.store != nullptr ? "writes" : "reads";
        throw Refusal(a.line,
                      fmt::format("one iteration may write an element of {} that another {}{}", a.array->name,
                                  other, b.line != a.line ? fmt::format(" on line {}", b.line) : ""));
      } else if (first == second && is_fixed_place(a.update->target)) {
        requirements.accumulated.insert(a.store);
      } else {
        requirements.atomic.insert({a.store, b.store});
        if (!proof.is_possible()) requirements.instead_of_atomics.reset();
        if (requirements.instead_of_atomics) requirements.instead_of_atomics->push_back(proof);
      }
    }
    for (const Statement* statement : requirements.accumulated) requirements.atomic.erase(statement);
    return requirements;
  }

  /// A loop that needs atomics is made parallel only if their addresses vary with its counter, or no other
  /// loop can be.
  void choose_loops() {
    std::vector<const Statement*> possible;
    for (const Statement* level : candidates_) {
      try {
        const Requirements requirements = test_dependences({level});
        const auto spreads = [&](const Access& access) {
          return !requirements.atomic.contains(access.store) ||
                 depends_on(dependences_.access_set().atoms, access.index,
                            dependences_.access_set().counters.at(level));
        };
        possible.push_back(level);
        if (!is_short(level) && std::ranges::all_of(dependences_.access_set().accesses, spreads))
          nest_.loops.push_back(level);
      } catch (const Refusal& obstacle) {
        record_obstacle(obstacle, level);
      }
    }
    if (possible.empty()) throw Refusal(*obstacle_);
    nest_.is_short = std::ranges::all_of(possible, is_short);
    if (nest_.loops.empty())
      std::ranges::copy_if(possible, std::back_inserter(nest_.loops),
                           [&](const Statement* level) { return nest_.is_short || !is_short(level); });
  }

  bool is_safe_in_place(Var one, Var other, const std::vector<Proof>& needed) {
    const std::vector<Access>& all = dependences_.access_set().accesses;
    for (std::size_t a = 0; a < all.size(); ++a) {
      for (std::size_t b = 0; b < all.size() && all[a].store != nullptr; ++b) {
        if (std::minmax(all[a].array, all[b].array, std::less{}) != std::minmax(one, other, std::less{}))
          continue;
        for (const std::size_t with : {a, b}) {
          const Proof proof = dependences_.prove(a, with, nest_.loops);
          if (!proof.is_certain() && std::ranges::count(needed, proof) == 0) return false;
        }
      }
    }
    return true;
  }

  /// A counter that is compared as a float is exact only below 2^24, which the launcher must test.
  void add_float_test(const Statement& level, std::vector<Expr>& tests) const {
    const auto rounds = [&](const Expr& node) {
      return is(node, Node::Kind::cast) && node->type.name == "float" &&
             variable_of(node->operands[0]) == level.bounds->counter;
    };
    if (!any_node(level.value, rounds)) return;
    for (const Expr& end : {level.bounds->start, level.bounds->limit}) {
      if (touches_memory(end) || !(used(end) & environment_.on_device).empty())
        throw Refusal(level.line, "the loop's bound is a float from memory");
      if (std::abs(constant_value(end).value_or(exact_in_float)) >= exact_in_float)
        tests.push_back(binary(call("llabs", int64_type(), {convert(without_traps(end), int64_type())}), "<",
                               number(exact_in_float)));
    }
  }

  /// Orders the loops for coalescing: the one with the most short strides comes last, and a store counts
  /// double.
  void order_loops() {
    const auto priority = [&](const Statement* level) {
      int sum = 0;
      for (const Access& access : dependences_.access_set().accesses) {
        if (is_short_stride(access.index.factor_of(dependences_.access_set().counters.at(level))))
          sum += access.store != nullptr ? 2 : 1;
      }
      return sum;
    };
    const auto best =
        std::max_element(nest_.loops.rbegin(), nest_.loops.rend(),
                         [&](const Statement* a, const Statement* b) { return priority(a) < priority(b); });
    std::rotate(std::next(best).base(), best.base(), nest_.loops.end());
  }

  const Statement& loop_;
  Variables after_;
  Variables changed_;
  const Environment& environment_;
  DependenceAnalysis dependences_;
  std::map<std::size_t, Segment> segments_;
  std::vector<Expr> violations_;  ///< none may hold in any iteration
  Variables carried_;             ///< the reductions, the flags, the scans and the privatised variables
  std::vector<const Statement*> candidates_;
  std::optional<Refusal> obstacle_;
  Nest nest_;
};

}  // namespace

bool is_short(const Statement* loop) {
  return constant_value(trip_count(*loop->bounds)).value_or(INT64_MAX) <= short_loop;
}

bool is_short_stride(const Polynomial& stride) {
  const int64_t elements = std::abs(stride.constant().value_or(0));
  return elements >= 1 && elements <= short_loop;
}

bool Nest::reduces(Var variable) const {
  return std::ranges::any_of(reductions,
                             [&](const Update& update) { return variable_of(update.target) == variable; });
}

Nest analyse_nest(const Statement& loop, const Variables& after, const Environment& environment,
                  bool checks_overlap, Program& program) {
  require_counted(loop);
  return NestAnalysis(loop, after, environment).finish(checks_overlap, program);
}

Nest analyse_scan(const Statement& loop, const Variables& after, const Environment& environment,
                  bool checks_overlap, Program& program) {
  require_counted(loop);
  return NestAnalysis(loop, after, environment, true).finish_as_scan(checks_overlap, program);
}

Nest analyse_tested(const Statement& loop, const Variables& after, const Environment& environment,
                    bool checks_overlap, Program& program) {
  require_counted(loop);
  return NestAnalysis(loop, after, environment).finish_as_tested(checks_overlap, program);
}

Nest analyse_last_writer(const Statement& loop, const Variables& after, const Environment& environment,
                         bool checks_overlap, Program& program) {
  require_counted(loop);
  return NestAnalysis(loop, after, environment).finish_as_last_writer(checks_overlap, program);
}

}  // namespace perceptile::translate::compiler
