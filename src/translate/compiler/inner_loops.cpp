#include "translate/compiler/inner_loops.hpp"

#include "translate/compiler/counted_loops.hpp"
#include "translate/compiler/flow.hpp"
#include "translate/compiler/nest.hpp"

namespace perceptile::translate::compiler {
namespace {

bool is_same_place(const Access& a, const Access& b) {
  return &a == &b || (a.place && b.place && same(a.place, b.place));
}

class InnerLoopAnalysis {
 public:
  InnerLoopAnalysis(const Statement& loop, const Nest& nest, DependenceAnalysis& dependences,
                    const std::vector<Proof>& proofs, bool allows_in_place)
      : nest_(nest),
        dependences_(dependences),
        accesses_(dependences.access_set().accesses),
        proofs_(proofs),
        varying_(assigned({loop})) {
    for (const Statement* level : nest.loops) counters_.insert(level->bounds->counter);
    sharing_.allows_in_place = allows_in_place;
  }

  /// False if some loop could only be repeated by every thread of a team.
  bool visit_loop(const Statement& loop, const Variables& after) {
    if (is_parallel(loop)) return visit(loop.body, live_in_body(loop, after));
    if (const std::optional<SharedLoop> shared = share(loop, after)) {
      sharing_.loops.emplace(&loop, *shared);
      if (sharing_.first == nullptr) sharing_.first = &loop;
      return true;
    }
    const std::size_t before = sharing_.loops.size();
    if (stores(loop.other) || !visit(loop.body, live_in_body(loop, after))) return false;
    note_control(loop.bounds ? trip_count(*loop.bounds) : nullptr);
    return sharing_.loops.size() > before || (loop.bounds && is_short(&loop) && !stores(loop.body));
  }

  std::optional<Sharing> finish() {
    if (sharing_.loops.empty()) return std::nullopt;
    bool is_along_rows = false;
    bool is_along_columns = false;
    bool scatters_threads = false;
    for (const Access& access : accesses_) {
      const Statement* loop = shared_loop_around(access);
      if (loop == nullptr || stride_of(access, loop) == 0) continue;
      const Polynomial across = stride_of(access, nest_.loops.back());
      is_along_rows = is_along_rows || is_short_stride(stride_of(access, loop));
      is_along_columns = is_along_columns || is_short_stride(across);
      scatters_threads = scatters_threads || (is_short_stride(stride_of(access, loop)) && across != 0 &&
                                              !is_short_stride(across));
    }
    const bool wants_columns = !is_along_rows || (is_along_columns && !scatters_threads);
    // The teams of a block meet at its barriers, so they must all take one path.
    if (wants_columns && !is_uniform_) return std::nullopt;
    sharing_.layout = wants_columns ? Sharing::Layout::columns : Sharing::Layout::rows;
    sharing_.needs_barriers = needs_barriers();
    const AccessSet& access_set = dependences_.access_set();
    const Atom& counter = access_set.atoms[access_set.counters.at(sharing_.first)];
    const Polynomial length = counter.right - counter.left + 1;
    sharing_.length =
        access_set.atoms.is_on_host(length) ? uncast(access_set.atoms.expression(length)) : number(0);
    return sharing_;
  }

 private:
  [[nodiscard]] bool is_parallel(const Statement& loop) const {
    return std::ranges::count(nest_.loops, &loop) > 0;
  }

  [[nodiscard]] Polynomial stride_of(const Access& access, const Statement* loop) const {
    return access.index.factor_of(dependences_.access_set().counters.at(loop));
  }

  [[nodiscard]] const Statement* shared_loop_around(const Access& access) const {
    const auto found = std::ranges::find_if(
        access.loops, [&](const Statement* loop) { return sharing_.loops.contains(loop); });
    return found == access.loops.end() ? nullptr : *found;
  }

  [[nodiscard]] bool may_meet(const Access& a, const Access& b) const {
    return sharing_.allows_in_place ? nest_.guard.may_be_one(a.array, b.array) : a.array == b.array;
  }

  void note_control(const Expr& condition) {
    is_uniform_ =
        is_uniform_ && condition && !touches_memory(condition) && (used(condition) & varying_).empty();
  }

  bool visit(const Block& block, const Live& after) {
    const std::vector<Variables> live = live_at_each(block, after);
    for (std::size_t at = 0; at < block.size(); ++at) {
      const Statement& statement = block[at];
      if (statement.kind == Statement::Kind::loop) {
        if (!visit_loop(statement, live[at + 1])) return false;
        continue;
      }
      const auto calls_loop = [](const Expr& part) {
        return any_node(part, [](const Expr& node) {
          return node->function != nullptr && has_loop(node->function->body) &&
                 touches_memory(node->function->body);
        });
      };
      if (std::ranges::any_of(expressions_of(statement), calls_loop)) return false;
      const Live next{live[at + 1], after.on_break, after.on_continue};
      if (!visit(statement.body, next) || !visit(statement.other, next)) return false;
      if (statement.kind == Statement::Kind::branch) note_control(statement.value);
    }
    return true;
  }

  std::optional<SharedLoop> share(const Statement& loop, const Variables& after) {
    const AccessSet& access_set = dependences_.access_set();
    if (!loop.bounds || !loop.other.empty() || is_short(&loop) || after.contains(loop.bounds->counter) ||
        jumps(loop.body, Statement::Kind::jump_break) || !access_set.counters.contains(&loop) ||
        access_set.atoms[access_set.counters.at(&loop)].kind != Atom::Kind::counter)
      return std::nullopt;
    SharedLoop shared;
    for (const Var variable : assigned(loop.body) & live_in_body(loop, after).next) {
      const std::optional<Update> reduction = reduction_of(loop.body, variable);
      if (!reduction) return std::nullopt;
      if (!nest_.reduces(variable)) shared.reductions.push_back(*reduction);
    }
    find_accumulations(loop, loop.body, shared);
    for (std::size_t a = 0; a < accesses_.size(); ++a) {
      if (!accesses_[a].is_within(loop)) continue;
      const auto writes_it = [&](const Access& other) {
        return other.store != nullptr && may_meet(accesses_[a], other);
      };
      if (accesses_[a].store == nullptr) {
        shared.reads_written = shared.reads_written || std::ranges::any_of(accesses_, writes_it);
        continue;
      }
      const bool accumulates = std::ranges::count(shared.accumulations, accesses_[a].store) > 0;
      shared.stores = shared.stores || !accumulates;
      for (std::size_t b = 0; b < accesses_.size(); ++b) {
        if (!accesses_[b].is_within(loop) || !may_meet(accesses_[a], accesses_[b])) continue;
        if (accumulates ? a != b : !are_independent(a, b, loop)) return std::nullopt;
        const bool is_earlier_load = b < a && accesses_[b].store == nullptr;
        shared.may_stage = shared.may_stage && (is_earlier_load || is_same_place(accesses_[a], accesses_[b]));
      }
    }
    // The bounds are read again for each iteration of the source, and once by a team.
    const bool has_moving_bounds =
        shared.stores && shared.reads_written && touches_memory(trip_count(*loop.bounds));
    return has_moving_bounds ? std::nullopt : std::optional(shared);
  }

  void find_accumulations(const Statement& loop, const Block& block, SharedLoop& shared) const {
    if (jumps(block, Statement::Kind::jump_continue)) return;
    for (const Statement& statement : block) {
      if (is_parallel(statement)) find_accumulations(loop, statement.body, shared);
      const std::optional<Update> update = update_of(statement);
      if (!update || base_variable(update->target) != nullptr) continue;
      const auto reads = [](const Expr& part) { return touches_memory(part); };
      if ((used(update->target) & (assigned({loop}) - counters_)).empty() &&
          std::ranges::none_of(update->target->operands, reads))
        shared.accumulations.push_back(&statement);
    }
  }

  bool are_independent(std::size_t store, std::size_t other, const Statement& loop) {
    std::vector<const Statement*> loops = nest_.loops;
    loops.push_back(&loop);
    const Proof proof = dependences_.prove(store, other, loops);
    return proof.is_certain() || (proof.is_possible() && std::ranges::count(proofs_, proof) > 0);
  }

  [[nodiscard]] bool needs_barriers() const {
    for (const Access& a : accesses_) {
      for (const Access& b : accesses_) {
        if (a.store == nullptr || !may_meet(a, b)) continue;
        const Statement* loop = shared_loop_around(a);
        // Within a shared loop the iterations are independent, but not from one run of it to the next.
        const auto is_serial = [&](const Statement* outer) { return !is_parallel(*outer); };
        const bool is_repeated = std::any_of(a.loops.begin(), std::ranges::find(a.loops, loop), is_serial);
        if (loop == nullptr ? &a != &b : loop != shared_loop_around(b) || is_repeated) return true;
      }
    }
    return false;
  }

  const Nest& nest_;
  DependenceAnalysis& dependences_;
  const std::vector<Access>& accesses_;
  const std::vector<Proof>& proofs_;
  const Variables varying_;
  Variables counters_;      ///< of the parallel loops
  bool is_uniform_ = true;  ///< outside the shared loops, all work items take the same path
  Sharing sharing_;
};

}  // namespace

std::optional<Sharing> analyse_inner_loops(const Statement& loop, const Nest& nest, const Variables& after,
                                           DependenceAnalysis& dependences,
                                           const std::vector<Proof>& proofs) {
  const auto is_in_memory = [](const Update& reduction) { return variable_of(reduction.target) == nullptr; };
  if (!nest.atomic.empty() || !nest.flags.empty() || !nest.privatised.empty() ||
      std::ranges::any_of(nest.reductions, is_in_memory))
    return std::nullopt;
  for (const bool allows_in_place : {true, false}) {
    InnerLoopAnalysis analysis(loop, nest, dependences, proofs, allows_in_place);
    if (analysis.visit_loop(loop, after)) return analysis.finish();
  }
  return std::nullopt;
}

}  // namespace perceptile::translate::compiler
