#include "translate/compiler/kernels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "translate/compiler/counted_loops.hpp"
#include "translate/compiler/flow.hpp"

namespace perceptile::translate::compiler {
namespace {

Expr invoke(Node::Kind kind, const Function& function, std::vector<Expr> operands) {
  for (const Var parameter : function.parameters) operands.push_back(use(parameter));
  return make({.kind = kind, .type = {}, .operands = std::move(operands), .function = &function});
}

Statement launch_one_thread(const Function& kernel) {
  return evaluate(invoke(Node::Kind::launch, kernel, {number(1), number(1)}));
}

Expr combiner(const std::string& operation) { return verbatim(operation + "{}", {}); }

Statement atomically(const Update& update) {
  const std::string& type = update.target->type.name;
  const Expr address = address_of(update.target);
  const bool is_word = type == "int" || type == "unsigned";
  for (const auto& [operation, native] : {std::pair("Sum", "atomicAdd"),
                                          {"Least", "atomicMin"},
                                          {"Greatest", "atomicMax"},
                                          {"BitOr", "atomicOr"},
                                          {"BitAnd", "atomicAnd"},
                                          {"BitXor", "atomicXor"}}) {
    if (update.operation == operation &&
        (is_word || (update.target->type.is_real() && update.operation == "Sum")))
      return evaluate(call(native, {}, {address, update.operand}));
  }
  return evaluate(call("atomic_combine", {}, {address, update.operand, combiner(update.operation)}));
}

std::string describe(const Nest& nest, bool with_atomics) {
  std::string counters;
  for (const Statement* loop : nest.loops)
    counters += (counters.empty() ? "" : ", ") + loop->bounds->counter->name;
  std::string text =
      fmt::format("the threads share the loop{} over {}.", nest.loops.size() == 1 ? "" : "s", counters);
  if (!nest.reductions.empty())
    text += " Each block combines its threads' results, and adds them in atomically.";
  return with_atomics && !nest.atomic.empty() ? text + " Updates that may collide are atomic." : text;
}

}  // namespace

struct KernelBuilder::IterationSpace {
  std::vector<Expr> counts;
  Block on_host, on_device;  ///< the statements that compute the counts
  std::vector<Expr> host_tests;
  Expr items;
  bool is_known = true;  ///< whether the launcher can compute every count
};

Expr KernelBuilder::device_copy(Var variable) {
  Expr& place = device_copies_[variable];
  // Atomics need a whole word.
  const Type type = variable->type.is_integral() ? common_type(variable->type, int_type()) : variable->type;
  if (!place) place = use(program_.declare("saved_" + variable->name, type, Variable::Storage::global));
  return place;
}

Function& KernelBuilder::define(const std::string& name, const Block& body, const Predicates& predicates) {
  Block whole;
  for (const Expr& predicate : predicates)
    whole.push_back(branch(negation(predicate), {{Statement::Kind::jump_return}}));
  append(whole, body);
  remove_dead_code(whole);
  Function kernel{.kind = Function::Kind::kernel, .name = program_.entry.name + name};
  for (const Var variable : live_before(whole, {})) {
    if (variable->type.is_array()) on_device_.insert(variable);
    if (on_device_.contains(variable)) kernel.body.push_back(assign(use(variable), device_copy(variable)));
  }
  append(kernel.body, whole);
  const Variables inputs = live_before(kernel.body, {});
  kernel.parameters.assign(inputs.begin(), inputs.end());
  return program_.functions.emplace_back(std::move(kernel));
}

Statement KernelBuilder::upload(Var parameter) {
  return launch_one_thread(
      program_.functions.emplace_back(Function{.kind = Function::Kind::kernel,
                                               .name = program_.entry.name + "_send",
                                               .parameters = {parameter},
                                               .body = {assign(device_copy(parameter), use(parameter))}}));
}

Block KernelBuilder::serial(Block block, const Variables& after, const Predicates& predicates,
                            const std::string& note) {
  remove_dead_code(block, after);
  const Variables results = assigned(block) & after;
  on_device_ = std::move(on_device_) | results;
  const auto is_no_op = [&](const Statement& statement) {
    const Var source = statement.kind == Statement::Kind::assign && statement.operation.empty()
                           ? variable_of(statement.value)
                           : nullptr;
    return statement.kind == Statement::Kind::undefine ||
           (source != nullptr && on_device_.contains(source) && same(device_copy(source), statement.target));
  };
  if (std::ranges::all_of(block, is_no_op)) return {};
  for (const Var variable : results) block.push_back(assign(device_copy(variable), use(variable)));
  Function& kernel = define("_serial", block, predicates);
  kernel.note = note;
  return {launch_one_thread(kernel)};
}

KernelBuilder::IterationSpace KernelBuilder::space_of(const Nest& nest, bool is_predicated) {
  IterationSpace space;
  for (const Statement* loop : nest.loops) {
    Expr count = without_traps(trip_count(*loop->bounds));
    if (uncast(count)->type == int_type()) count = uncast(count);
    const bool is_known = !touches_memory(count) && (used(count) & on_device_).empty() &&
                          (!is_predicated || is_speculatable(count));
    if (variable_of(count) == nullptr && !constant_value(count)) {
      const Expr named = use(program_.declare(loop->bounds->counter->name + "_count", count->type));
      (is_known ? space.on_host : space.on_device).push_back(assign(named, count));
      count = named;
    }
    if (is_known && constant_value(count).value_or(0) <= 0)
      space.host_tests.push_back(binary(count, ">", number(0)));
    if (!is_known) count = extreme("larger", count, number(0));
    space.is_known = space.is_known && is_known;
    space.counts.push_back(count);
    space.items = space.items ? binary(convert(space.items, int64_type()), "*", count) : count;
  }
  return space;
}

Block KernelBuilder::counters_at(const Expr& item, const Nest& nest, const IterationSpace& space) {
  Block block;
  Expr rest = item;
  for (std::size_t at = nest.loops.size(); at-- > 0;) {
    const LoopBounds& bounds = *nest.loops[at]->bounds;
    const Expr iteration = at == 0 ? rest : binary(rest, "%", space.counts[at]);
    block.insert(block.begin(), assign(use(bounds.counter), counter_at(bounds, iteration)));
    rest = binary(rest, "/", space.counts[at]);
  }
  return block;
}

/// Finds the extents that the launcher cannot, and tests them.
Block KernelBuilder::inspect(const Statement& loop, const Nest& nest, const IterationSpace& space,
                             const Predicates& predicates) {
  const Guard& guard = nest.guard;
  const Var item = program_.declare("item", int64_type());
  Block each = counters_at(use(item), nest, space);
  append(each, guard.inspection);
  Block body = space.on_device;
  for (const IndirectArray& indirect : guard.indirect_arrays)
    body.push_back(assign(indirect.partial, verbatim("no_extent()", indirect.partial->type)));
  if (guard.violation) body.push_back(assign(guard.violation, number(0)));
  body.push_back(counted_loop(item, space.items, each, loop.line));
  body.back().distribution = Distribution::strided;
  if (guard.violation) body.push_back(branch(guard.violation, {assign(guard.is_violated, number(1))}));
  std::string names;
  for (const IndirectArray& indirect : guard.indirect_arrays) {
    body.push_back(evaluate(call("extend_into", {}, {address_of(indirect.extent), indirect.partial})));
    names += (names.empty() ? "" : ", ") + indirect.array->name;
  }
  Function& kernel = define("_inspect", body, predicates);
  kernel.note =
      fmt::format("Line {}: a dry run {}{}{}", loop.line,
                  guard.violation ? "checks that the data keep the iterations apart" : "",
                  guard.violation && !names.empty() ? ", and " : "",
                  names.empty() ? "." : "finds what it reaches of " + names + ", to rule out an overlap.");
  const Expr block_limit = verbatim("resident_blocks", int_type());
  const Expr blocks = space.is_known
                          ? call("blocks_for", int_type(), {uncast(space.items), number(1), block_limit})
                          : block_limit;
  return {evaluate(invoke(Node::Kind::launch, kernel, {blocks, verbatim("threads_per_block", int_type())})),
          launch_one_thread(
              define("_check", {assign(guard.checks_passed, all_of(guard.device_tests))}, predicates))};
}

/// Runs the nest in rounds that fit the table of claims. In each, one kernel finds the last item to write
/// each address, and another lets only that one write.
Block KernelBuilder::launch_last_writer(const Statement& loop, const Nest& nest, const IterationSpace& space,
                                        const Predicates& predicates) {
  const Expr first = use(program_.declare("first", int64_type()));
  const Expr items = use(program_.declare("items", int64_type()));
  const Expr slots = use(program_.declare("slots", int64_type()));
  const Expr stores_each = number(std::ssize(nest.conflicting_stores));
  const Expr max_items = binary(verbatim("most_claims", int64_type()), "/", stores_each);
  const Expr blocks = call("blocks_for", int_type(), {items, number(1), verbatim("most_blocks", int_type())});
  const std::vector<Expr> grid = {blocks, verbatim("threads_per_block", int_type())};
  Block round = {assign(items, extreme("smaller", binary(space.items, "-", first), max_items)),
                 assign(slots, binary(binary(number(2), "*", stores_each), "*", items)),
                 evaluate(call("clear_claims", {}, {slots, verbatim("stream", {})}))};
  for (const bool claims : {true, false}) {
    const Var item = program_.declare("item", int64_type());
    Block each = counters_at(binary(first, "+", use(item)), nest, space);
    append(each, thread_body(loop, nest, [&](const Statement& statement) -> std::optional<Block> {
             if (statement.kind != Statement::Kind::assign || base_variable(statement.target) != nullptr)
               return std::nullopt;
             if (!nest.conflicting_stores.contains(&statement)) return claims ? Block{} : Block{statement};
             const std::vector<Expr> arguments = {address_of(statement.target), use(item), slots};
             return Block{claims ? evaluate(call("claim", {}, arguments))
                                 : branch(call("holds_claim", bool_type(), arguments), {statement})};
           }));
    Block body = {counted_loop(item, items, each, loop.line)};
    body.back().distribution = Distribution::strided;
    Function& kernel = define(claims ? "_claim" : "_kernel", body, predicates);
    kernel.note = fmt::format(
        "Line {}: {}", loop.line,
        claims ? "iterations may write the same element, so each first claims it, and the latest wins."
               : describe(nest, false));
    kernel.parallelism = nest.parallelism();
    round.push_back(evaluate(invoke(Node::Kind::launch, kernel, grid)));
  }
  Statement rounds = counted_loop(variable_of(first), space.items, round, loop.line);
  rounds.bounds->step = max_items;
  return {rounds};
}

Block KernelBuilder::launch(const Statement& loop, const Nest& nest, const IterationSpace& space,
                            const Predicates& predicates, bool with_atomics) {
  const Block work = thread_body(loop, nest, [&](const Statement& statement) {
    return with_atomics && nest.atomic.contains(&statement)
               ? std::optional(Block{atomically(*update_of(statement))})
               : std::nullopt;
  });
  const bool is_loop_free = !has_loop(work);
  // An unrolled loop's item is an int for as long as it fits.
  const Var item = program_.declare("item", is_loop_free ? int_type() : int64_type());
  Block each = counters_at(use(item), nest, space);
  append(each, work);

  Block body = space.on_device;
  Block epilogue;
  for (const Var flag : nest.flags) {
    on_device_.insert(flag);
    rewrite(each, replacing(use(flag), device_copy(flag)));
  }
  for (const Update& reduction : nest.reductions) {
    const Var variable = variable_of(reduction.target);
    if (variable != nullptr) on_device_.insert(variable);
    const Expr place = variable != nullptr ? device_copy(variable) : reduction.target;
    const Expr partial =
        variable != nullptr ? reduction.target : use(program_.declare("partial", place->type));
    if (variable == nullptr) rewrite(each, replacing(place, partial));
    const Expr identity = identity_of(reduction.operation, partial->type);
    body.push_back(assign(partial, identity));
    const Expr total = address_of(place);
    const Expr part = convert(partial, place->type);
    // Many blocks would queue for a compare-and-swap.
    const bool adds = reduction.operation == "Sum" && (place->type.is_real() || place->type.bytes == 4);
    epilogue.push_back(
        evaluate(adds ? call("add_into", {}, {total, part})
                      : call("reduce_into", {},
                             {total, part, convert(identity, place->type), combiner(reduction.operation)})));
  }
  body.push_back(counted_loop(item, space.items, each, loop.line));
  body.back().distribution = is_loop_free ? Distribution::unrolled : Distribution::strided;
  append(body, epilogue);

  Function& kernel =
      define(with_atomics && nest.never_collides ? "_atomic_kernel" : "_kernel", body, predicates);
  kernel.note = fmt::format("Line {}: {}", loop.line, describe(nest, with_atomics));
  kernel.parallelism = nest.parallelism();
  kernel.only_reduces = !nest.stores;
  const Expr& in_place = nest.guard.in_place;
  kernel.is_restricted = !in_place;
  const Expr block_limit =
      verbatim(nest.reductions.empty() && space.is_known ? "most_blocks" : "resident_blocks", int_type());
  const Expr per_thread = is_loop_free ? verbatim("elements_per_thread", int_type()) : number(1);
  const std::vector<Expr> grid = {
      space.is_known ? call("blocks_for", int_type(), {uncast(space.items), per_thread, block_limit})
                     : block_limit,
      verbatim("threads_per_block", int_type())};
  if (!in_place || !is_loop_free) return {evaluate(invoke(Node::Kind::launch, kernel, grid))};

  // Without __restrict__ a load waits for the store before it, so only a call in place goes without.
  Function wrapper = kernel;
  wrapper.body = {evaluate(invoke(Node::Kind::call, kernel, {}))};
  wrapper.note.clear();
  kernel.kind = Function::Kind::helper;
  kernel.name = program_.entry.name + "_loop";
  Function& apart = program_.functions.emplace_back(wrapper);
  Function& aliased = program_.functions.emplace_back(wrapper);
  apart.is_restricted = true;
  aliased.name = program_.entry.name + "_in_place";
  return {branch(in_place, {evaluate(invoke(Node::Kind::launch, aliased, grid))},
                 {evaluate(invoke(Node::Kind::launch, apart, grid))})};
}

Block KernelBuilder::parallel(const Statement& loop, const Nest& nest, const Predicates& predicates,
                              const std::function<Block(const Block&)>& guarded) {
  const IterationSpace space = space_of(nest, !predicates.empty());
  const Guard& guard = nest.guard;
  Block run = guard.checks_passed ? inspect(loop, nest, space, predicates) : Block{};
  Predicates needed = predicates;
  if (guard.checks_passed) needed.push_back(guard.checks_passed);
  if (!nest.conflicting_stores.empty()) {
    append(run, launch_last_writer(loop, nest, space, needed));
  } else if (nest.never_collides) {
    const Block plain_stores = launch(loop, nest, space, needed, false);
    run.push_back(branch(nest.never_collides, plain_stores, launch(loop, nest, space, needed, true)));
  } else {
    append(run, launch(loop, nest, space, needed, true));
  }
  run = guarded(run);
  if (guard.checks_passed) {
    Block reset = {assign(guard.checks_passed, number(0, bool_type()))};
    if (guard.violation) reset.push_back(assign(guard.is_violated, number(0)));
    for (const IndirectArray& indirect : guard.indirect_arrays)
      reset.push_back(assign(indirect.extent, verbatim("no_extent()", indirect.extent->type)));
    run.insert(run.begin(), launch_one_thread(define("_reset", reset, {})));
  }
  Block block = space.on_host;
  append(block, space.host_tests.empty() ? run : Block{branch(all_of(space.host_tests), run)});
  return block;
}

}  // namespace perceptile::translate::compiler
