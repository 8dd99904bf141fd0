// Kernels in which a team runs each work item. All of its threads compute the item's scalars, and share the
// inner loops. The kernel is a template, and the launcher chooses a thread, a warp or a block as the team.
#include <fmt/format.h>

#include "translate/compiler/counted_loops.hpp"
#include "translate/compiler/flow.hpp"
#include "translate/compiler/kernels.hpp"
#include "translate/compiler/staging.hpp"

namespace perceptile::translate::compiler {
namespace {

Expr leads() { return verbatim("team.leads()", bool_type()); }

Statement combine_in_team(const Expr& variable, const std::string& operation) {
  return assign(variable, call("team.combine", variable->type, {variable, combiner(operation)}));
}

Statement barrier() { return evaluate(verbatim("team.sync()", {})); }

/// What the team may have done to memory since its last barrier.
struct Pending {
  bool reads = false, stores = false;
};

/// Puts a barrier between each store and the accesses before and after it.
Block with_barriers(const Block& block, Pending& pending) {
  Block out;
  const auto before = [&](bool accesses, bool writes) {
    if ((pending.stores && accesses) || (pending.reads && writes)) {
      out.push_back(barrier());
      pending = {};
    }
    pending = {pending.reads || accesses, pending.stores || writes};
  };
  for (Statement statement : block) {
    const bool is_leaders = statement.kind == Statement::Kind::branch && same(statement.value, leads());
    if (statement.target || is_leaders || statement.distribution != Distribution::none) {
      before(touches_memory(Block{statement}), stores({statement}));
    } else if (statement.kind == Statement::Kind::branch) {
      before(touches_memory(statement.value), false);
      Pending other = pending;
      statement.body = with_barriers(statement.body, pending);
      statement.other = with_barriers(statement.other, other);
      pending = {pending.reads || other.reads, pending.stores || other.stores};
    } else if (statement.kind == Statement::Kind::loop) {
      // Every iteration, and what follows the loop, starts after a barrier. The loop's test may read memory.
      before(true, false);
      statement.body = with_barriers(statement.body, pending);
      statement.body.push_back(barrier());
      pending = {.reads = true};
    } else if (statement.kind != Statement::Kind::evaluate) {
      before(true, false);
    }
    out.push_back(std::move(statement));
  }
  return out;
}

}  // namespace

Block KernelBuilder::shared_loop(const Statement& loop, const Job& job) {
  const SharedLoop& shared = job.nest.sharing->loops.at(&loop);
  Expr count = without_traps(trip_count(*loop.bounds));
  if (uncast(count)->type.is_signed) count = uncast(count);
  Block before;
  Block after;
  for (const Update& reduction : shared.reductions) {
    const Expr identity = identity_of(reduction.operation, reduction.target->type);
    before.push_back(branch(negation(leads()), {assign(reduction.target, identity)}));
    after.push_back(combine_in_team(reduction.target, reduction.operation));
  }
  Block body;
  for (const Statement& statement : loop.body) append(body, thread_body(statement, job.nest));
  for (const Statement* accumulation : shared.accumulations) {
    // The leader starts from the old value, so a team of one thread adds in the source's order.
    const Update update = update_of(*accumulation).value();
    const Expr partial = use(program_.declare("partial", update.target->type));
    const Expr owns = binary(leads(), "&&", binary(count, ">", number(0)));
    before.push_back(
        assign(partial, ternary(owns, update.target, identity_of(update.operation, partial->type))));
    rewrite(body, replacing(update.target, partial));
    after.push_back(combine_in_team(partial, update.operation));
    after.push_back(
        branch(leads(), {branch(binary(count, ">", number(0)), {assign(update.target, partial)})}));
  }
  const Var iteration = iteration_of(*loop.bounds, body);
  before.push_back(callback_loop("team.share", iteration, count, body));
  if (shared.may_stage) stage_accesses(before.back(), program_);
  append(before, after);
  return before;
}

Block KernelBuilder::team_body(const Statement& statement, const Job& job) {
  return thread_body(statement, job.nest, [&](const Statement& part) -> std::optional<Block> {
    if (job.nest.sharing->loops.contains(&part)) return shared_loop(part, job);
    const std::optional<Update> update = update_of(part);
    const bool happens_once = (part.target && base_variable(part.target) == nullptr) ||
                              (update && job.nest.reduces(variable_of(update->target)));
    if (happens_once) return Block{branch(leads(), {part})};
    return std::nullopt;
  });
}

Block KernelBuilder::launch_teams(const Job& job) {
  const Sharing& sharing = *job.nest.sharing;
  const Var item = program_.declare("item", int64_type());
  Block each = counters_at(use(item), job);
  append(each, team_body(job.loop, job));
  Pending pending;
  if (sharing.needs_barriers) each = with_barriers(each, pending);
  Function& kernel =
      define_work("_kernel", {callback_loop("team.for_items", item, job.space.items, each)}, job,
                  fmt::format("A team runs each iteration, and shares the loop over {}.",
                              sharing.first->bounds->counter->name));
  kernel.schedule = "Team";
  // The compiler may move an access through a restricted pointer across a barrier.
  kernel.is_restricted = (kernel.is_restricted || !sharing.allows_in_place) && !sharing.needs_barriers;

  const Expr items = uncast(job.space.items);
  const Statement launch =
      launch_of(kernel, call("team.blocks", int_type(), {items}), verbatim("threads_per_block", int_type()));
  const char* const choose = sharing.layout == Sharing::Layout::rows ? "with_row_team" : "with_column_team";
  return {closure("launch_teams", {program_.declare("team", support_type("auto"))}, {launch}),
          evaluate(call(choose, {}, {items, sharing.length, verbatim("launch_teams", {})}))};
}

}  // namespace perceptile::translate::compiler
