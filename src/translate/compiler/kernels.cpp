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

Expr block_size() { return verbatim("threads_per_block", int_type()); }

}  // namespace

std::string KernelBuilder::describe(const Nest& nest, const std::string& how) {
  std::string counters;
  for (const Statement* loop : nest.loops)
    counters += (counters.empty() ? "" : ", ") + loop->bounds->counter->name;
  std::string text =
      fmt::format("the threads share the loop{} over {}.", nest.loops.size() == 1 ? "" : "s", counters);
  if (!how.empty()) text += " " + how;
  if (!nest.reductions.empty())
    text += " Each block combines its threads' results, and adds them in atomically.";
  return text;
}

Statement KernelBuilder::launch_of(const Function& kernel, const Expr& blocks, const Expr& threads) {
  return evaluate(invoke(Node::Kind::launch, kernel, {blocks, threads}));
}

Expr KernelBuilder::blocks_for(const Job& job, const Expr& per_thread, bool is_resident) {
  const Expr limit =
      verbatim(is_resident || !job.space.is_known ? "resident_blocks" : "most_blocks", int_type());
  return job.space.is_known ? call("blocks_for", int_type(), {uncast(job.space.items), per_thread, limit})
                            : limit;
}

Var KernelBuilder::iteration_of(const LoopBounds& bounds, Block& body) {
  if (constant_value(bounds.start) == 0 && constant_value(bounds.step) == 1 && !bounds.down)
    return bounds.counter;
  const Var iteration = program_.declare(bounds.counter->name + "_number", int64_type());
  body.insert(body.begin(), assign(use(bounds.counter), counter_at(bounds, use(iteration))));
  return iteration;
}

bool KernelBuilder::is_on_host(const Expr& value, const Job& job) const {
  return is_speculatable(value) && (used(value) & (on_device_ | assigned({job.loop}))).empty();
}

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

Block KernelBuilder::branch_on_device(Var flag, Block yes, Block no) {
  const Expr answer = use(program_.declare("answer", bool_type()));
  return {
      assign(answer, call("read_back", int_type(), {address_of(device_copy(flag)), verbatim("stream", {})})),
      branch(verbatim("cudaPeekAtLastError() != cudaSuccess", bool_type()),
             {return_of(verbatim("cudaGetLastError()", {}))}),
      branch(answer, std::move(yes), std::move(no))};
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
    if (variable_of(count) == nullptr && !constant_value(count) && !(program_.is_plain && is_known)) {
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

Block KernelBuilder::counters_at(const Expr& item, const Job& job) {
  Block block;
  Expr rest = item;
  for (std::size_t at = job.nest.loops.size(); at-- > 0;) {
    const LoopBounds& bounds = *job.nest.loops[at]->bounds;
    const Expr iteration = at == 0 ? rest : binary(rest, "%", job.space.counts[at]);
    block.insert(block.begin(), assign(use(bounds.counter), counter_at(bounds, iteration)));
    rest = binary(rest, "/", job.space.counts[at]);
  }
  return block;
}

/// Finds the extents that the launcher cannot, and tests them.
Block KernelBuilder::inspect(const Job& job) {
  const auto& [loop, nest, space, predicates, effects] = job;
  const Guard& guard = nest.guard;
  const Var item = program_.declare("item", int64_type());
  Block each = counters_at(use(item), job);
  append(each, guard.inspection);
  Block body = space.on_device;
  for (const IndirectArray& indirect : guard.indirect_arrays)
    body.push_back(assign(indirect.partial, verbatim("no_extent()", indirect.partial->type)));
  if (guard.violation) body.push_back(assign(guard.violation, number(0)));
  Statement all = counted_loop(item, space.items, each, loop.line);
  all.distribution = Distribution::strided;
  append(body, effects ? scanned(job, guard.inspection) : Block{all});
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
  return {launch_of(kernel,
                    blocks_for(job, effects ? verbatim("scanned_per_thread", int_type()) : number(1), true),
                    block_size()),
          launch_one_thread(
              define("_check", {assign(guard.checks_passed, all_of(guard.device_tests))}, predicates))};
}

Block KernelBuilder::work_of(const Job& job, bool with_atomics) {
  return thread_body(job.loop, job.nest, [&](const Statement& statement) {
    return with_atomics && job.nest.atomic.contains(&statement)
               ? std::optional(Block{atomically(*update_of(statement))})
               : std::nullopt;
  });
}

Function& KernelBuilder::define_work(const std::string& name, Block work, const Job& job,
                                     const std::string& how) {
  const Nest& nest = job.nest;
  Block body = job.space.on_device;
  Block epilogue;
  for (const Var flag : nest.flags) {
    on_device_.insert(flag);
    rewrite(work, replacing(use(flag), device_copy(flag)));
  }
  for (const Update& reduction : nest.reductions) {
    const Var variable = variable_of(reduction.target);
    if (variable != nullptr) on_device_.insert(variable);
    const Expr place = variable != nullptr ? device_copy(variable) : reduction.target;
    const Expr partial =
        variable != nullptr ? reduction.target : use(program_.declare("partial", place->type));
    if (variable == nullptr) rewrite(work, replacing(place, partial));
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
  append(body, work);
  append(body, epilogue);
  Function& kernel = define(name, body, job.predicates);
  kernel.note = fmt::format("Line {}: {}", job.loop.line, describe(nest, how));
  kernel.parallelism = nest.parallelism();
  kernel.only_reduces = !nest.stores;
  kernel.is_restricted = !nest.guard.in_place && !program_.is_plain;
  return kernel;
}

Block KernelBuilder::launch_plain(const Job& job, const Block& work) {
  constexpr int threads = 256;
  const Expr items = uncast(job.space.items);
  Block each = work;
  const bool is_nest = job.nest.loops.size() > 1;
  const Var item =
      is_nest ? program_.declare("item", int64_type()) : iteration_of(*job.nest.loops[0]->bounds, each);
  if (is_nest) {
    each = counters_at(use(item), job);
    append(each, work);
  }
  Statement all = counted_loop(item, items, each, job.loop.line);
  all.distribution = Distribution::one_each;
  Function& kernel = define_work("_kernel", {all}, job, "");
  // The kernel takes the function's own parameters, whether it needs them or not.
  const std::vector<Var>& own = program_.entry.parameters;
  const Variables parameters = (Variables(own.begin(), own.end()) - on_device_) |
                               Variables(kernel.parameters.begin(), kernel.parameters.end());
  kernel.parameters.assign(parameters.begin(), parameters.end());
  const Expr count = use(program_.declare("items", int64_type()));
  return {assign(count, items),
          launch_of(kernel, binary(binary(count, "+", number(threads - 1)), "/", number(threads)),
                    number(threads))};
}

Block KernelBuilder::launch_threads(const Job& job, bool with_atomics) {
  const Nest& nest = job.nest;
  const Block work = work_of(job, with_atomics);
  const auto is_narrow = [](const Statement* loop) { return loop->bounds->counter->type.bytes < 4; };
  if (program_.is_plain && nest.reductions.empty() && job.space.is_known &&
      std::ranges::none_of(nest.loops, is_narrow))
    return launch_plain(job, work);
  const bool is_loop_free = !has_loop(work);
  // An unrolled loop's item is an int for as long as it fits.
  const Var item = program_.declare("item", is_loop_free ? int_type() : int64_type());
  Block each = counters_at(use(item), job);
  append(each, work);
  Statement all = callback_loop("for_each_item", item, job.space.items, each);
  if (!is_loop_free) all.distribution = Distribution::strided;
  Function& kernel =
      define_work(with_atomics && nest.never_collides ? "_atomic_kernel" : "_kernel", {all}, job,
                  with_atomics && !nest.atomic.empty() ? "Updates that may collide are atomic." : "");
  const Expr per_thread = is_loop_free ? verbatim("elements_per_thread", int_type()) : number(1);
  const Expr blocks = blocks_for(job, per_thread, !nest.reductions.empty());
  if (!nest.guard.in_place || !is_loop_free) return {launch_of(kernel, blocks, block_size())};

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
  return {branch(nest.guard.in_place, {launch_of(aliased, blocks, block_size())},
                 {launch_of(apart, blocks, block_size())})};
}

/// Chooses among the schedules that the nest allows.
Block KernelBuilder::launch_best(const Job& job) {
  if (program_.is_plain) return launch_threads(job, true);
  if (job.nest.sharing && job.space.is_known) {
    const Block shared = launch_tiles(job, launch_teams(job));
    return job.nest.sharing->allows_in_place
               ? shared
               : Block{branch(job.nest.guard.in_place, launch_threads(job, true), shared)};
  }
  if (!job.nest.never_collides) return launch_threads(job, true);
  const Block plain_stores = launch_threads(job, false);
  return {branch(job.nest.never_collides, plain_stores, launch_threads(job, true))};
}

Block KernelBuilder::parallel(const Statement& loop, const Nest& nest, const Variables& after,
                              const Predicates& predicates,
                              const std::function<Block(const Block&)>& guarded) {
  const IterationSpace space = space_of(nest, !predicates.empty());
  const Guard& guard = nest.guard;
  Predicates needed = predicates;
  Job job{loop, nest, space, needed};
  Block run;
  if (!nest.scans.empty()) {
    const Type effects = support_type(fmt::format("BlockEffects<{}>", nest.summary.none->type.name));
    job.effects = address_of(use(program_.declare("effects", effects, Variable::Storage::global)));
    run.push_back(summarise(job));
  }
  if (guard.checks_passed) {
    append(run, inspect(job));
    needed.push_back(guard.checks_passed);
  }
  append(run, !nest.conflicting_stores.empty() ? launch_in_rounds(job)
              : !nest.scans.empty()            ? launch_scan(job, after)
                                               : launch_best(job));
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
