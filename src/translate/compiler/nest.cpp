#include "translate/compiler/nest.hpp"

#include <algorithm>
#include <utility>

#include "translate/compiler/counting.hpp"
#include "translate/compiler/flow.hpp"
#include "translate/compiler/inspection.hpp"
#include "translate/compiler/presumptions.hpp"
#include "translate/compiler/study.hpp"
#include "translate/source.hpp"

namespace perceptile::translate::compiler {
namespace {

constexpr int64_t short_loop = 8;
constexpr int64_t exact_in_float = int64_t{1} << 24;

/// What it takes for some loops' iterations to be independent.
struct Verdict {
  std::vector<Proof> needed;
  std::set<const Statement*> accumulated, atomic;
  std::map<Var, Expr, InOrderOfCreation> falls;  ///< of the offsets that must not
  std::optional<std::vector<Proof>> instead_of_atomics = std::vector<Proof>{};
};

bool never(Var /*one*/, Var /*other*/) { return false; }

bool is_short(const Statement* loop) {
  return constant_value(trip_count(*loop->counting)).value_or(INT64_MAX) <= short_loop;
}

/// The loop that ends a body, if what comes before it can be repeated by every thread.
const Statement* inner_loop(const Block& body, const Variables& shared) {
  if (body.empty()) return nullptr;
  const Block prefix(body.begin(), body.end() - 1);
  if (stores(prefix) || has_loop(prefix) || jumps(prefix, Statement::Kind::leave) ||
      !(assigned(prefix) & shared).empty())
    return nullptr;
  const Statement& last = body.back();
  if (last.kind == Statement::Kind::branch && last.other.empty())
    return inner_loop(last.body, shared | (mentioned(prefix) & assigned(last.body)));
  return last.counting && last.other.empty() ? &last : nullptr;
}

/// Whether `variable` appears only in statements that pass the test, and there only as the target.
bool is_only_target(const Block& block, Var variable, const std::function<bool(const Statement&)>& test) {
  return std::ranges::all_of(block, [&](const Statement& statement) {
    if (!mentioned({statement}).contains(variable) || test(statement)) return true;
    const auto mentions = [&](const Expr& expression) { return used(expression).contains(variable); };
    return std::ranges::none_of(expressions_of(statement), mentions) &&
           is_only_target(statement.body, variable, test) && is_only_target(statement.other, variable, test);
  });
}

bool depends_on(const Atoms& atoms, const Polynomial& value, int counter) {
  return std::ranges::any_of(value.atoms(), [&](int atom) {
    const Atom& own = atoms[atom];
    return atom == counter || (atom > counter && own.varies &&
                               (own.kind == Atom::Kind::unknown || depends_on(atoms, own.left, counter) ||
                                depends_on(atoms, own.right, counter)));
  });
}

void require_counted(const Statement& loop) {
  if (!loop.counting || !loop.other.empty())
    throw Refusal(loop.line, "the loop does not count by a fixed step to a fixed end");
}

class Analysis {
 public:
  Analysis(const Statement& loop, const Variables& after, const Surroundings& surroundings)
      : loop_(loop),
        changed_(assigned({loop})),
        surroundings_(surroundings),
        study_(loop, surroundings, true),
        segments_(segments_of(loop)) {
    find_reductions(after);
    Variables live = after;
    for (const Statement* level = &loop; level != nullptr; level = inner_loop(level->body, shared_)) {
      const Variables inside = live_in_body(*level, live).next;
      if (const std::optional<Refusal> obstacle = obstacle_to(*level, live, inside))
        note(*obstacle, level);
      else
        candidates_.push_back(level);
      live = inside;
    }
  }

  Nest finish(bool checks_overlap, Program& program) {
    choose_loops();
    Verdict verdict = judge(nest_.loops);
    Survey& main = study_.main();

    for (const Access& access : main.accesses) {
      const bool is_accumulated = verdict.accumulated.contains(access.store);
      nest_.stores = nest_.stores || (access.store != nullptr && !is_accumulated);
      const auto is_listed = [&](const Update& one) { return same(one.target, access.update->target); };
      if (is_accumulated && std::ranges::none_of(nest_.reductions, is_listed))
        nest_.reductions.push_back(*access.update);
    }
    nest_.atomic = verdict.atomic;
    if (!verdict.atomic.empty() && verdict.instead_of_atomics) {
      const std::vector<Expr> tests =
          tests_for(main.atoms, *verdict.instead_of_atomics, known_at_launch(), loop_.line);
      if (tests.empty()) nest_.atomic.clear();
      if (tests.size() <= 2) nest_.never_collides = all_of(tests);
    }

    const bool is_plain = verdict.atomic.empty() && verdict.accumulated.empty();
    const auto may_coincide = [&](Var a, Var b) {
      return is_plain && is_safe_in_place(a, b, verdict.needed);
    };
    for (const auto& [offsets, falls] : verdict.falls) doubts_.push_back(falls);
    try {
      add_guard(verdict.needed, may_coincide, checks_overlap, program);
    } catch (const Refusal&) {
      // The dry run may be possible so long as no array is passed twice.
      if (nest_.guard.twins.empty()) throw;
      add_guard(verdict.needed, never, checks_overlap, program);
    }
    order_loops();
    return nest_;
  }

  Nest finish_as_contest(bool checks_overlap, Program& program) {
    Survey& main = study_.main();
    const Refusal refusal(loop_.line, "its stores cannot be put in order");
    // Items must be numbered in the order of the iterations.
    const Statement* level = &loop_;
    for (std::size_t at = 0; at < candidates_.size() && candidates_[at] == level; ++at) {
      nest_.loops.push_back(level);
      level = inner_loop(level->body, shared_);
    }
    if (nest_.loops.empty() || !shared_.empty()) throw Refusal(refusal);
    for (const auto& [first, second] : study_.pairs()) {
      const Access& a = main.accesses[first];
      const Access& b = main.accesses[second];
      if (b.store == nullptr || a.update || b.update || a.store->target->type != b.store->target->type)
        throw Refusal(refusal);
      if (!study_.prove(first, second, nest_.loops).is_certain()) nest_.contested.insert({a.store, b.store});
    }
    // Each item can make only so many claims.
    for_each_statement(nest_.loops.back()->body, [&](const Statement& inner) {
      if (inner.kind != Statement::Kind::loop) return;
      const auto refuse_contested = [&](const Statement& one) {
        if (nest_.contested.contains(&one)) throw Refusal(refusal);
      };
      for_each_statement(inner.body, refuse_contested);
      for_each_statement(inner.other, refuse_contested);
    });
    const auto is_known = [&](const Statement* own) {
      const Expr count = trip_count(*own->counting);
      return is_harmless(without_traps(count)) && (used(count) & surroundings_.on_device).empty();
    };
    if (nest_.contested.empty() || !std::ranges::all_of(nest_.loops, is_known)) throw Refusal(refusal);
    nest_.stores = true;
    nest_.is_short = std::ranges::all_of(nest_.loops, is_short);
    add_guard({}, never, checks_overlap, program);
    return nest_;
  }

 private:
  /// That the nest is not empty.
  Conditions known_at_launch() {
    Conditions known;
    for (const Statement* level : nest_.loops) {
      const Atom& counter = study_.main().atoms[study_.main().counters.at(level)];
      known.push_back(counter.right - counter.left);
    }
    return known;
  }

  void add_guard(std::vector<Proof> needed, const std::function<bool(Var, Var)>& may_coincide,
                 bool checks_overlap, Program& program) {
    Survey& main = study_.main();
    const Conditions known = known_at_launch();
    needed.push_back({{main.assumed}});
    if (checks_overlap)
      nest_.guard = overlap_guard(main, surroundings_, known, may_coincide, needed, program);
    const Block work = with_doubts(program);
    if (nest_.guard.is_clear)
      nest_.guard.inspection = inspection_of(work, nest_.guard, surroundings_, program);
    std::vector<Expr> tests = tests_for(main.atoms, needed, known, loop_.line);
    for (const Statement* level : nest_.loops) add_float_test(*level, tests);
    nest_.guard.tests.insert(nest_.guard.tests.begin(), tests.begin(), tests.end());
  }

  /// A thread's work, with the checks of what was presumed.
  Block with_doubts(Program& program) {
    if (doubts_.empty() && nest_.afresh.empty()) return thread_body(loop_, nest_);
    Guard& guard = nest_.guard;
    const auto on_device = [&](const char* name) {
      return use(program.declare(name, bool_type(), Variable::Storage::global));
    };
    guard.doubt = use(program.declare("doubt", bool_type()));
    guard.is_doubted = on_device("is_doubted");
    if (!guard.is_clear) guard.is_clear = on_device("is_clear");
    guard.device_tests.push_back(negation(guard.is_doubted));
    Block work;
    for (const Expr& doubt : doubts_)
      work.push_back(branch(doubt, {assign(guard.doubt, number(1)), {Statement::Kind::finish}}));
    append(work, thread_body(loop_, nest_));
    return watching_reads(work, nest_.afresh, guard.doubt, program);
  }

  /// The outermost loop's is the one to report.
  void note(const Refusal& obstacle, const Statement* level) {
    if (!obstacle_ || level == &loop_) obstacle_ = obstacle;
  }

  /// Any other variable that outlives an iteration of the whole nest rules it out.
  void find_reductions(const Variables& after) {
    const Variables outliving =
        (changed_ & (after | live_before(loop_, {after}))) - Variables{loop_.counting->counter};
    for (const Var variable : outliving) {
      std::optional<Update> first;
      const auto updates = [&](const Statement& statement) {
        const std::optional<Update> update = update_of(statement);
        if (!update || variable_of(update->target) != variable) return false;
        first = first.value_or(*update);
        return update->operation == first->operation;
      };
      Expr flag;
      const auto sets = [&](const Statement& statement) {
        if (statement.kind != Statement::Kind::assign || !statement.operation.empty() ||
            variable_of(statement.target) != variable)
          return false;
        flag = flag ? flag : statement.value;
        return used(flag).empty() && is_harmless(flag) && same(flag, statement.value);
      };
      if (is_only_target(loop_.body, variable, updates)) {
        nest_.reductions.push_back(*first);
      } else if (is_only_target(loop_.body, variable, sets)) {
        nest_.flags.insert(variable);
      } else if (!after.contains(variable) &&
                 seems_set_afresh(loop_, variable, surroundings_.unset.contains(variable))) {
        nest_.afresh.insert(variable);
      } else {
        throw Refusal(loop_.line, variable->name + " keeps its value from one iteration to the next");
      }
      shared_.insert(variable);
    }
  }

  [[nodiscard]] std::optional<Refusal> obstacle_to(const Statement& level, const Variables& after,
                                                   const Variables& inside) const {
    const Counting& counting = *level.counting;
    const bool is_outermost = &level == &loop_;
    if (jumps(level.body, Statement::Kind::leave)) return Refusal(level.line, "the loop may end early");
    const Variables carried = (assigned(level.body) & inside) - shared_;
    if (!carried.empty())
      return Refusal(level.line,
                     (*carried.begin())->name + " keeps its value from one iteration to the next");
    const auto counter = study_.main().counters.find(&level);
    const Expr count = without_traps(trip_count(counting));
    int assignments = 0;
    for_each_statement(Block{loop_}, [&](const Statement& one) {
      assignments +=
          (one.counting && one.counting->counter == counting.counter) ||
                  (one.kind == Statement::Kind::assign && variable_of(one.target) == counting.counter)
              ? 1
              : 0;
    });
    const bool is_fixed = is_outermost || (is_harmless(count) && (used(count) & changed_).empty() &&
                                           assignments == 1 && !after.contains(counting.counter));
    if (!is_fixed || counter == study_.main().counters.end() ||
        study_.main().atoms[counter->second].kind != Atom::Kind::counter)
      return Refusal(level.line, "the number of iterations is not known beforehand");
    return std::nullopt;
  }

  [[nodiscard]] bool is_fixed_place(const Expr& place) const {
    const Expr& whole = is(place, Node::Kind::field) ? place->operands[0] : place;
    return is(whole, Node::Kind::element) && (used(place) & changed_).empty() &&
           is_harmless(whole->operands[1]) &&
           (variable_of(whole->operands[0]) != nullptr || is_harmless(whole->operands[0]));
  }

  /// Whether the two accesses can meet only in one row of a sparse matrix.
  bool keeps_to_segments(std::size_t first, std::size_t second, std::span<const Statement* const> inner,
                         Verdict& verdict) {
    const std::vector<Access>& all = study_.main().accesses;
    const auto a = segments_.find(all[first].part);
    const auto b = segments_.find(all[second].part);
    if (a == segments_.end() || b == segments_.end() || a->second.offsets != b->second.offsets) return false;
    const auto is_of_offsets = [&](const Access& access) { return access.array == a->second.offsets; };
    const auto moves_them = [&](const Access& access) {
      return is_of_offsets(access) && access.store != nullptr;
    };
    if (std::ranges::none_of(all, is_of_offsets) || std::ranges::any_of(all, moves_them)) return false;
    const Proof proof =
        study_.prove_aligned(first, loop_.body[a->first], second, loop_.body[b->first], inner);
    if (!proof.is_possible()) return false;
    verdict.needed.push_back(proof);
    verdict.falls.emplace(a->second.offsets, a->second.falls);
    return true;
  }

  /// Throws a Refusal if two iterations may collide.
  Verdict judge(const std::vector<const Statement*>& loops) {
    Verdict verdict;
    const auto is_sign_test = [](const Polynomial& condition) { return (condition + 1).terms().size() == 1; };
    for (const auto& [first, second] : study_.pairs()) {
      const Access& a = study_.main().accesses[first];
      const Access& b = study_.main().accesses[second];
      const Proof proof = study_.prove(first, second, loops);
      const bool commute = a.update && b.update && a.update->operation == b.update->operation &&
                           a.update->target->type.bytes >= 4 &&
                           a.update->target->type == b.update->target->type;
      if (proof.is_certain() ||
          (a.stores_invariant && b.stores_invariant && same(a.store->value, b.store->value)))
        continue;
      if (proof.is_possible() && (!commute || std::ranges::all_of(proof.alternatives[0], is_sign_test))) {
        verdict.needed.push_back(proof);
      } else if (!commute) {
        if (loops[0] == &loop_ && keeps_to_segments(first, second, std::span(loops).subspan(1), verdict))
          continue;
        const std::string other = b.store != nullptr ? "writes" : "reads";
        throw Refusal(a.line, "one iteration may write an element of " + a.array->name + " that another " +
                                  other + (b.line != a.line ? " on line " + std::to_string(b.line) : ""));
      } else if (first == second && is_fixed_place(a.update->target)) {
        verdict.accumulated.insert(a.store);
      } else {
        verdict.atomic.insert({a.store, b.store});
        if (!proof.is_possible()) verdict.instead_of_atomics.reset();
        if (verdict.instead_of_atomics) verdict.instead_of_atomics->push_back(proof);
      }
    }
    for (const Statement* statement : verdict.accumulated) verdict.atomic.erase(statement);
    return verdict;
  }

  /// A loop gets atomics if it spreads its updates about, or there is no other way.
  void choose_loops() {
    std::vector<const Statement*> possible;
    for (const Statement* level : candidates_) {
      try {
        const Verdict verdict = judge({level});
        const auto spreads = [&](const Access& access) {
          return !verdict.atomic.contains(access.store) ||
                 depends_on(study_.main().atoms, access.index, study_.main().counters.at(level));
        };
        possible.push_back(level);
        if (!is_short(level) && std::ranges::all_of(study_.main().accesses, spreads))
          nest_.loops.push_back(level);
      } catch (const Refusal& obstacle) {
        note(obstacle, level);
      }
    }
    if (possible.empty()) throw Refusal(*obstacle_);
    nest_.is_short = std::ranges::all_of(possible, is_short);
    if (nest_.loops.empty())
      std::ranges::copy_if(possible, std::back_inserter(nest_.loops),
                           [&](const Statement* level) { return nest_.is_short || !is_short(level); });
  }

  bool is_safe_in_place(Var one, Var other, const std::vector<Proof>& needed) {
    const std::vector<Access>& all = study_.main().accesses;
    for (std::size_t a = 0; a < all.size(); ++a) {
      for (std::size_t b = 0; b < all.size() && all[a].store != nullptr; ++b) {
        if (std::minmax(all[a].array, all[b].array, std::less{}) != std::minmax(one, other, std::less{}))
          continue;
        for (const std::size_t with : {a, b}) {
          const Proof proof = study_.prove(a, with, nest_.loops);
          if (!proof.is_certain() && std::ranges::count(needed, proof) == 0) return false;
        }
      }
    }
    return true;
  }

  /// A counter that is compared in float is exact only so far.
  void add_float_test(const Statement& level, std::vector<Expr>& tests) const {
    const auto rounds = [&](const Expr& node) {
      return is(node, Node::Kind::cast) && node->type.name == "float" &&
             variable_of(node->operands[0]) == level.counting->counter;
    };
    if (!any_node(level.value, rounds)) return;
    for (const Expr& end : {level.counting->start, level.counting->limit}) {
      if (touches_memory(end) || !(used(end) & surroundings_.on_device).empty())
        throw Refusal(level.line, "the loop's bound is a float from memory");
      if (std::abs(constant_value(end).value_or(exact_in_float)) >= exact_in_float)
        tests.push_back(binary(call("llabs", wide_type(), {convert(without_traps(end), wide_type())}), "<",
                               number(exact_in_float)));
    }
  }

  /// The loop that walks most through neighbouring elements comes last, and a write counts double.
  void order_loops() {
    const auto merit = [&](const Statement* level) {
      int sum = 0;
      for (const Access& access : study_.main().accesses) {
        const int64_t stride =
            std::abs(access.index.factor_of(study_.main().counters.at(level)).constant().value_or(0));
        if (stride >= 1 && stride <= short_loop) sum += access.store != nullptr ? 2 : 1;
      }
      return sum;
    };
    const auto best =
        std::max_element(nest_.loops.rbegin(), nest_.loops.rend(),
                         [&](const Statement* a, const Statement* b) { return merit(a) < merit(b); });
    std::rotate(std::next(best).base(), best.base(), nest_.loops.end());
  }

  const Statement& loop_;
  Variables changed_;
  const Surroundings& surroundings_;
  Study study_;
  std::map<std::size_t, Segment> segments_;
  std::vector<Expr> doubts_;  ///< none may hold in any iteration
  Variables shared_;          ///< the reductions, the flags, and those set afresh
  std::vector<const Statement*> candidates_;
  std::optional<Refusal> obstacle_;
  Nest nest_;
};

}  // namespace

Block thread_body(const Statement& statement, const Nest& nest, const Recast& recast) {
  if (std::optional<Block> other = recast ? recast(statement) : std::nullopt) return *other;
  Statement copy = statement;
  copy.body.clear();
  copy.other.clear();
  for (const Statement& inner : statement.body) append(copy.body, thread_body(inner, nest, recast));
  for (const Statement& inner : statement.other) append(copy.other, thread_body(inner, nest, recast));
  const bool is_parallel = std::ranges::count(nest.loops, &statement) > 0;
  const auto is_counter = [&](const Statement* loop) {
    return variable_of(statement.target) == loop->counting->counter;
  };
  if (statement.kind == Statement::Kind::forget && std::ranges::any_of(nest.loops, is_counter)) return {};
  if (!is_parallel) return {copy};
  for (const Var variable : nest.afresh)
    copy.body.insert(copy.body.begin(), {.kind = Statement::Kind::forget, .target = use(variable)});
  return copy.body;
}

Nest analyse_nest(const Statement& loop, const Variables& after, const Surroundings& surroundings,
                  bool checks_overlap, Program& program) {
  require_counted(loop);
  return Analysis(loop, after, surroundings).finish(checks_overlap, program);
}

Nest analyse_contest(const Statement& loop, const Variables& after, const Surroundings& surroundings,
                     bool checks_overlap, Program& program) {
  require_counted(loop);
  return Analysis(loop, after, surroundings).finish_as_contest(checks_overlap, program);
}

Guard analyse_cut(const Statement& loop, std::size_t shared, std::size_t cut,
                  const Surroundings& surroundings, bool checks_overlap, Program& program) {
  Study study(loop, surroundings, false);
  std::vector<Proof> needed = {{{study.main().assumed}}};
  for (const auto& [first, second] : study.pairs()) {
    const Access& a = study.main().accesses[first];
    const Access& b = study.main().accesses[second];
    if (b.part >= shared && (a.part < cut) == (b.part < cut)) continue;
    // What the shared statements read is read again later, and so must stay as it is.
    if (b.part < shared && a.part < cut) throw Refusal(a.line, "the loop cannot be cut in two");
    for (const std::size_t with : {first, second}) {
      needed.push_back(study.prove(first, with, {&loop}));
      if (!needed.back().is_possible()) throw Refusal(a.line, "the loop cannot be cut in two");
    }
  }
  Guard guard =
      checks_overlap ? overlap_guard(study.main(), surroundings, {}, never, needed, program) : Guard{};
  if (guard.is_clear) throw Refusal(loop.line, "the loop cannot be cut in two");
  const std::vector<Expr> tests = tests_for(study.main().atoms, needed, {}, loop.line);
  guard.tests.insert(guard.tests.begin(), tests.begin(), tests.end());
  return guard;
}

}  // namespace perceptile::translate::compiler
