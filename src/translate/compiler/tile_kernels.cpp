// Contractions: nests whose work item (i, j) sums a term of left(i, k) and right(j, k) over k. The support
// code stages both operands in shared memory, and keeps a tile of sums in each thread's registers.
#include <fmt/format.h>

#include "translate/compiler/affine.hpp"
#include "translate/compiler/counted_loops.hpp"
#include "translate/compiler/flow.hpp"
#include "translate/compiler/kernels.hpp"

namespace perceptile::translate::compiler {
namespace {

bool is_simple(const Block& block) {
  return !has_loop(block) && !jumps(block, Statement::Kind::jump_continue);
}

bool is_contiguous(const Expr& load, const LoopBounds& bounds) {
  const Expr stride = stride_in(load, bounds.counter);
  return stride && constant_value(stride) == 1 && constant_value(bounds.step) == 1 && !bounds.down;
}

struct Contraction {
  Block before, after;  ///< the work item's statements around the sum
  LoopBounds depth;
  Update sum;  ///< its operand is the term
  std::array<Expr, 2> loads{};
};

/// The work item's one sum, if its term reads two elements.
std::optional<Contraction> contraction_of(const Block& work) {
  const auto loop = std::ranges::find(work, Statement::Kind::loop, &Statement::kind);
  if (loop == work.end()) return std::nullopt;
  Contraction found{
      .before = {work.begin(), loop}, .after = {loop + 1, work.end()}, .depth = *loop->bounds, .sum = {}};
  if (!is_simple(found.before) || !is_simple(found.after) || loop->body.empty()) return std::nullopt;
  Definitions definitions;
  for (const Statement& statement : found.before) definitions.see(statement, false);
  definitions.forget(assigned({*loop}));
  for (auto statement = loop->body.begin(); statement + 1 != loop->body.end(); ++statement) {
    if (!statement->target || variable_of(statement->target) == nullptr) return std::nullopt;
    definitions.see(*statement, true);
  }
  const std::optional<Update> sum = update_of(loop->body.back());
  if (!sum || sum->operation != "Sum") return std::nullopt;
  const Var total = variable_of(sum->target);
  if (total != nullptr && referenced({loop->body.begin(), loop->body.end() - 1}).contains(total))
    return std::nullopt;
  found.sum = {sum->target, sum->operation, definitions.expanded(sum->operand)};

  std::vector<Expr> loads;
  const bool may_skip_a_load = any_node(found.sum.operand, [&](const Expr& node) {
    const auto is_it = [&](const Expr& load) { return same(load, node); };
    if (is(node, Node::Kind::element) && std::ranges::none_of(loads, is_it)) loads.push_back(node);
    return short_circuits(node);
  });
  const auto is_plain = [](const Expr& load) {
    return load->type.is_number() && load->operands[0]->type.is_pointer() &&
           is_speculatable(load->operands[0]) && is_speculatable(load->operands[1]);
  };
  if (may_skip_a_load || loads.size() != 2 || !std::ranges::all_of(loads, is_plain)) return std::nullopt;
  found.loads = {loads[0], loads[1]};
  return found;
}

}  // namespace

Block KernelBuilder::launch_tiles(const Job& job, Block otherwise) {
  const Nest& nest = job.nest;
  const SharedLoop& shared = nest.sharing->loops.begin()->second;
  if (nest.loops.size() < 2 || nest.sharing->loops.size() != 1 || !nest.reductions.empty() || shared.stores ||
      shared.reads_written || shared.reductions.size() + shared.accumulations.size() != 1)
    return otherwise;
  const Block work = thread_body(job.loop, nest);
  const auto is_serial = [](const Statement& statement) {
    return statement.kind == Statement::Kind::loop && !statement.bounds;
  };
  std::optional<Contraction> found =
      std::ranges::any_of(work, is_serial) ? std::nullopt : contraction_of(work);
  if (!found) return otherwise;

  // The columns are the last loop's iterations, so that the stores coalesce.
  auto& [left, right] = found->loads;
  const LoopBounds& columns = *nest.loops.back()->bounds;
  if (used(left).contains(columns.counter)) std::swap(left, right);
  const auto row_loop = std::find_if(nest.loops.rbegin() + 1, nest.loops.rend(), [&](const Statement* loop) {
    return !used(found->loads[1]).contains(loop->bounds->counter);
  });
  const Expr a = use(program_.declare("left", left->type));
  const Expr b = use(program_.declare("right", right->type));
  const Expr term = rewrite(rewrite(found->sum.operand, replacing(left, a)), replacing(right, b));
  const Expr depth = without_traps(trip_count(found->depth));
  const Variables locals = assigned(work) - Variables{found->depth.counter};
  if (row_loop == nest.loops.rend() || used(left).contains(columns.counter) || touches_memory(term) ||
      !(used(term) & assigned({job.loop})).empty() || !((used(left) | used(right)) & locals).empty() ||
      !is_on_host(depth, job) || !is_on_host(found->depth.start, job))
    return otherwise;
  const LoopBounds& rows = *(*row_loop)->bounds;

  const auto operand = [&](const char* name, const Expr& load, const LoopBounds& side) {
    Block body = {return_of(address_of(load))};
    const Var along_depth = iteration_of(found->depth, body);
    return closure(name, {iteration_of(side, body), along_depth}, body);
  };
  const auto layout = [&](const Expr& load, const LoopBounds& side) {
    return is_contiguous(load, found->depth) ? "Contiguous::in_depth"
           : is_contiguous(load, side)       ? "Contiguous::in_side"
                                             : "Contiguous::nowhere";
  };
  const Var total = program_.declare("total", found->sum.target->type);
  Block finish = found->before;
  finish.push_back(assign(found->sum.target, use(total), 0, "+"));
  append(finish, found->after);
  const Var column = iteration_of(columns, finish);
  const Var row = iteration_of(rows, finish);

  // Any further loops count the products of a batch.
  Nest batch;
  IterationSpace batches;
  batches.items = number(1, int64_type());
  Expr row_count;
  for (std::size_t at = 0; at + 1 < nest.loops.size(); ++at) {
    if (nest.loops[at] == *row_loop) {
      row_count = job.space.counts[at];
      continue;
    }
    batch.loops.push_back(nest.loops[at]);
    batches.counts.push_back(job.space.counts[at]);
    batches.items = binary(batches.items, "*", job.space.counts[at]);
  }
  const std::vector<Expr> sizes = {row_count, job.space.counts.back(), uncast(depth)};
  std::vector<Expr> arguments = sizes;
  for (const char* name : {"left_at", "right_at", "term_of", "finish_sum"})
    arguments.push_back(verbatim(name, {}));
  const Var product = program_.declare("product", int64_type());
  Block body = counters_at(use(product), {job.loop, batch, batches, job.predicates});
  append(body, {operand("left_at", left, rows), operand("right_at", right, columns),
                closure("term_of", {variable_of(a), variable_of(b)}, {return_of(term)}),
                closure("finish_sum", {row, column, total}, finish),
                evaluate(call(fmt::format("tiling.template contract<{}, {}, {}>", total->type.name,
                                          layout(left, rows), layout(right, columns)),
                              {}, arguments))});
  if (!batch.loops.empty()) body = {callback_loop("tiling.for_each_product", product, batches.items, body)};
  Function& kernel =
      define_work("_tiles", body, job,
                  fmt::format("A block computes a tile of the sums over {}.", found->depth.counter->name));
  kernel.schedule = "Tiling";

  const std::vector<Expr> grid = {uncast(batches.items), sizes[0], sizes[1]};
  const Statement launch =
      launch_of(kernel, call("tiling.blocks", int_type(), grid), verbatim("tile_threads", int_type()));
  return {
      branch(call("is_worth_tiles", bool_type(), sizes),
             {closure("launch_tiles", {program_.declare("tiling", support_type("auto"))}, {launch}),
              evaluate(call("with_tiling", {}, {grid[0], grid[1], grid[2], verbatim("launch_tiles", {})}))},
             std::move(otherwise))};
}

}  // namespace perceptile::translate::compiler
