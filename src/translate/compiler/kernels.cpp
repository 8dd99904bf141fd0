#include "translate/compiler/kernels.hpp"

#include <algorithm>
#include <utility>

#include "translate/compiler/counting.hpp"
#include "translate/compiler/flow.hpp"

namespace perceptile::translate::compiler {
namespace {

Expr invoke(Node::Kind kind, const Function& function, std::vector<Expr> operands) {
  for (const Var parameter : function.parameters) operands.push_back(use(parameter));
  return make({kind, {}, "", std::move(operands), 0, nullptr, &function});
}

Statement launch_alone(const Function& kernel) {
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
    counters += (counters.empty() ? "" : ", ") + loop->counting->counter->name;
  std::string text = "the threads share " +
                     std::string(nest.loops.size() == 1 ? "the loop over " : "the loops over ") + counters +
                     ".";
  if (!nest.reductions.empty())
    text += " Each block combines its threads' results, and adds them in atomically.";
  return with_atomics && !nest.atomic.empty() ? text + " Updates that may collide are atomic." : text;
}

}  // namespace

struct Kernels::Shape {
  std::vector<Expr> counts;
  Block on_host, on_device;  ///< what computes them
  std::vector<Expr> host_tests;
  Expr items;
  bool is_known = true;  ///< to the launcher
};

Expr Kernels::home(Var variable) {
  Expr& place = homes_[variable];
  // Atomics need a whole word.
  const Type type = variable->type.is_whole() ? common_type(variable->type, int_type()) : variable->type;
  if (!place) place = use(program_.declare("saved_" + variable->name, type, Variable::Storage::global));
  return place;
}

Function& Kernels::define(const std::string& name, const Block& body, const Predicates& predicates) {
  Block whole;
  for (const Expr& predicate : predicates)
    whole.push_back(branch(negation(predicate), {{Statement::Kind::finish}}));
  append(whole, body);
  remove_dead_code(whole);
  Function kernel{.kind = Function::Kind::kernel, .name = program_.entry.name + name};
  for (const Var variable : live_before(whole, {})) {
    if (variable->type.is_array()) on_device_.insert(variable);
    if (on_device_.contains(variable)) kernel.body.push_back(assign(use(variable), home(variable)));
  }
  append(kernel.body, whole);
  const Variables inputs = live_before(kernel.body, {});
  kernel.parameters.assign(inputs.begin(), inputs.end());
  return program_.functions.emplace_back(std::move(kernel));
}

Statement Kernels::send(Var parameter) {
  return launch_alone(
      program_.functions.emplace_back(Function{.kind = Function::Kind::kernel,
                                               .name = program_.entry.name + "_send",
                                               .parameters = {parameter},
                                               .body = {assign(home(parameter), use(parameter))}}));
}

Block Kernels::serial(Block block, const Variables& after, const Predicates& predicates,
                      const std::string& note) {
  remove_dead_code(block, after);
  const Variables results = assigned(block) & after;
  on_device_ = std::move(on_device_) | results;
  const auto is_idle = [&](const Statement& one) {
    const Var source =
        one.kind == Statement::Kind::assign && one.operation.empty() ? variable_of(one.value) : nullptr;
    return one.kind == Statement::Kind::forget ||
           (source != nullptr && on_device_.contains(source) && same(home(source), one.target));
  };
  if (std::ranges::all_of(block, is_idle)) return {};
  for (const Var variable : results) block.push_back(assign(home(variable), use(variable)));
  Function& kernel = define("_serial", block, predicates);
  kernel.note = note;
  return {launch_alone(kernel)};
}

Kernels::Shape Kernels::shape_of(const Nest& nest, bool is_predicated) {
  Shape shape;
  for (const Statement* loop : nest.loops) {
    Expr count = without_traps(trip_count(*loop->counting));
    if (uncast(count)->type == int_type()) count = uncast(count);
    const bool is_known = !touches_memory(count) && (used(count) & on_device_).empty() &&
                          (!is_predicated || is_harmless(count));
    if (variable_of(count) == nullptr && !constant_value(count)) {
      const Expr named = use(program_.declare(loop->counting->counter->name + "_count", count->type));
      (is_known ? shape.on_host : shape.on_device).push_back(assign(named, count));
      count = named;
    }
    if (is_known && constant_value(count).value_or(0) <= 0)
      shape.host_tests.push_back(binary(count, ">", number(0)));
    if (!is_known) count = extreme("larger", count, number(0));
    shape.is_known = shape.is_known && is_known;
    shape.counts.push_back(count);
    shape.items = shape.items ? binary(convert(shape.items, wide_type()), "*", count) : count;
  }
  return shape;
}

Block Kernels::counters_at(const Expr& item, const Nest& nest, const Shape& shape) {
  Block block;
  Expr rest = item;
  for (std::size_t at = nest.loops.size(); at-- > 0;) {
    const Counting& counting = *nest.loops[at]->counting;
    const Expr iteration = at == 0 ? rest : binary(rest, "%", shape.counts[at]);
    block.insert(block.begin(), assign(use(counting.counter), counter_at(counting, iteration)));
    rest = binary(rest, "/", shape.counts[at]);
  }
  return block;
}

/// Finds the extents that the launcher cannot, and tests them.
Block Kernels::inspect(const Statement& loop, const Nest& nest, const Shape& shape,
                       const Predicates& predicates) {
  const Guard& guard = nest.guard;
  const Var item = program_.declare("item", wide_type());
  Block each = counters_at(use(item), nest, shape);
  append(each, guard.inspection);
  Block body = shape.on_device;
  for (const Unseen& own : guard.unseen)
    body.push_back(assign(own.partial, verbatim("no_extent()", own.partial->type)));
  if (guard.doubt) body.push_back(assign(guard.doubt, number(0)));
  body.push_back(repeat(item, shape.items, each, loop.line));
  body.back().sharing = Sharing::strided;
  if (guard.doubt) body.push_back(branch(guard.doubt, {assign(guard.is_doubted, number(1))}));
  std::string names;
  for (const Unseen& own : guard.unseen) {
    body.push_back(evaluate(call("extend_into", {}, {address_of(own.extent), own.partial})));
    names += (names.empty() ? "" : ", ") + own.array->name;
  }
  Function& kernel = define("_inspect", body, predicates);
  kernel.note = "Line " + std::to_string(loop.line) + ": a dry run " +
                (guard.doubt ? "checks that the data keep the iterations apart" : "") +
                (guard.doubt && !names.empty() ? ", and " : "") +
                (names.empty() ? "." : "finds what it reaches of " + names + ", to rule out an overlap.");
  const Expr most = verbatim("resident_blocks", int_type());
  const Expr blocks =
      shape.is_known ? call("blocks_for", int_type(), {uncast(shape.items), number(1), most}) : most;
  return {evaluate(invoke(Node::Kind::launch, kernel, {blocks, verbatim("threads_per_block", int_type())})),
          launch_alone(define("_check", {assign(guard.is_clear, all_of(guard.device_tests))}, predicates))};
}

/// In rounds that fit the table of claims: one kernel finds the last item to write each address, and another
/// lets only that one write.
Block Kernels::launch_contest(const Statement& loop, const Nest& nest, const Shape& shape,
                              const Predicates& predicates) {
  const Expr first = use(program_.declare("first", wide_type()));
  const Expr items = use(program_.declare("items", wide_type()));
  const Expr slots = use(program_.declare("slots", wide_type()));
  const Expr stores_each = number(std::ssize(nest.contested));
  const Expr max_items = binary(verbatim("most_claims", wide_type()), "/", stores_each);
  const Expr blocks = call("blocks_for", int_type(), {items, number(1), verbatim("most_blocks", int_type())});
  const std::vector<Expr> grid = {blocks, verbatim("threads_per_block", int_type())};
  Block round = {assign(items, extreme("smaller", binary(shape.items, "-", first), max_items)),
                 assign(slots, binary(binary(number(2), "*", stores_each), "*", items)),
                 evaluate(call("clear_claims", {}, {slots, verbatim("stream", {})}))};
  for (const bool claims : {true, false}) {
    const Var item = program_.declare("item", wide_type());
    Block each = counters_at(binary(first, "+", use(item)), nest, shape);
    append(each, thread_body(loop, nest, [&](const Statement& one) -> std::optional<Block> {
             if (one.kind != Statement::Kind::assign || holder_of(one.target) != nullptr) return std::nullopt;
             if (!nest.contested.contains(&one)) return claims ? Block{} : Block{one};
             const std::vector<Expr> arguments = {address_of(one.target), use(item), slots};
             return Block{claims ? evaluate(call("claim", {}, arguments))
                                 : branch(call("holds_claim", bool_type(), arguments), {one})};
           }));
    Block body = {repeat(item, items, each, loop.line)};
    body.back().sharing = Sharing::strided;
    Function& kernel = define(claims ? "_claim" : "_kernel", body, predicates);
    kernel.note =
        "Line " + std::to_string(loop.line) + ": " +
        (claims ? "iterations may write the same element, so each first claims it, and the latest wins."
                : describe(nest, false));
    kernel.breadth = nest.breadth();
    round.push_back(evaluate(invoke(Node::Kind::launch, kernel, grid)));
  }
  Statement rounds = repeat(variable_of(first), shape.items, round, loop.line);
  rounds.counting->step = max_items;
  return {rounds};
}

Block Kernels::launch(const Statement& loop, const Nest& nest, const Shape& shape,
                      const Predicates& predicates, bool with_atomics) {
  const Block work = thread_body(loop, nest, [&](const Statement& one) {
    return with_atomics && nest.atomic.contains(&one) ? std::optional(Block{atomically(*update_of(one))})
                                                      : std::nullopt;
  });
  const bool is_light = !has_loop(work);
  // An unrolled loop's item is an int for as long as it fits.
  const Var item = program_.declare("item", is_light ? int_type() : wide_type());
  Block each = counters_at(use(item), nest, shape);
  append(each, work);

  Block body = shape.on_device;
  Block ending;
  for (const Var flag : nest.flags) {
    on_device_.insert(flag);
    rewrite(each, replacing(use(flag), home(flag)));
  }
  for (const Update& reduction : nest.reductions) {
    const Var variable = variable_of(reduction.target);
    if (variable != nullptr) on_device_.insert(variable);
    const Expr place = variable != nullptr ? home(variable) : reduction.target;
    const Expr partial =
        variable != nullptr ? reduction.target : use(program_.declare("partial", place->type));
    if (variable == nullptr) rewrite(each, replacing(place, partial));
    const Expr identity = identity_of(reduction.operation, partial->type);
    body.push_back(assign(partial, identity));
    const Expr total = address_of(place);
    const Expr part = convert(partial, place->type);
    // Many blocks would queue for a compare-and-swap.
    const bool adds = reduction.operation == "Sum" && (place->type.is_real() || place->type.bytes == 4);
    ending.push_back(
        evaluate(adds ? call("add_into", {}, {total, part})
                      : call("reduce_into", {},
                             {total, part, convert(identity, place->type), combiner(reduction.operation)})));
  }
  body.push_back(repeat(item, shape.items, each, loop.line));
  body.back().sharing = is_light ? Sharing::unrolled : Sharing::strided;
  append(body, ending);

  Function& kernel =
      define(with_atomics && nest.never_collides ? "_atomic_kernel" : "_kernel", body, predicates);
  kernel.note = "Line " + std::to_string(loop.line) + ": " + describe(nest, with_atomics);
  kernel.breadth = nest.breadth();
  kernel.only_reduces = !nest.stores;
  const Expr& in_place = nest.guard.in_place;
  kernel.is_restricted = !in_place;
  const Expr most =
      verbatim(nest.reductions.empty() && shape.is_known ? "most_blocks" : "resident_blocks", int_type());
  const Expr per_thread = is_light ? verbatim("elements_per_thread", int_type()) : number(1);
  const std::vector<Expr> grid = {
      shape.is_known ? call("blocks_for", int_type(), {uncast(shape.items), per_thread, most}) : most,
      verbatim("threads_per_block", int_type())};
  if (!in_place || !is_light) return {evaluate(invoke(Node::Kind::launch, kernel, grid))};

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

Block Kernels::parallel(const Statement& loop, const Nest& nest, const Predicates& predicates,
                        const std::function<Block(const Block&)>& guarded) {
  const Shape shape = shape_of(nest, !predicates.empty());
  const Guard& guard = nest.guard;
  Block run = guard.is_clear ? inspect(loop, nest, shape, predicates) : Block{};
  Predicates needed = predicates;
  if (guard.is_clear) needed.push_back(guard.is_clear);
  if (!nest.contested.empty()) {
    append(run, launch_contest(loop, nest, shape, needed));
  } else if (nest.never_collides) {
    const Block plain_stores = launch(loop, nest, shape, needed, false);
    run.push_back(branch(nest.never_collides, plain_stores, launch(loop, nest, shape, needed, true)));
  } else {
    append(run, launch(loop, nest, shape, needed, true));
  }
  run = guarded(run);
  if (guard.is_clear) {
    Block reset = {assign(guard.is_clear, number(0, bool_type()))};
    if (guard.doubt) reset.push_back(assign(guard.is_doubted, number(0)));
    for (const Unseen& own : guard.unseen)
      reset.push_back(assign(own.extent, verbatim("no_extent()", own.extent->type)));
    run.insert(run.begin(), launch_alone(define("_reset", reset, {})));
  }
  Block block = shape.on_host;
  append(block, shape.host_tests.empty() ? run : Block{branch(all_of(shape.host_tests), run)});
  return block;
}

}  // namespace perceptile::translate::compiler
