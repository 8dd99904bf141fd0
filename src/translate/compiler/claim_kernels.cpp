// Runs a nest in rounds that fit the table of claims. Each round starts with a dry run, in which the last
// item to write an address claims it.
#include <fmt/format.h>

#include "translate/compiler/claims.hpp"
#include "translate/compiler/flow.hpp"
#include "translate/compiler/kernels.hpp"

namespace perceptile::translate::compiler {

Block KernelBuilder::launch_in_rounds(const Job& job) {
  const Nest& nest = job.nest;
  const Expr table =
      address_of(use(program_.declare("claims", support_type("ClaimTable"), Variable::Storage::global)));
  const Expr first = use(program_.declare("first", int64_type()));
  const Expr items = use(program_.declare("items", int64_type()));
  const Expr slots = use(program_.declare("slots", int64_type()));
  const Var item = program_.declare("item", int64_type());
  const Expr stores_each = number(std::ssize(nest.conflicting_stores));
  const Expr max_items = binary(verbatim("most_claims", int64_type()), "/", stores_each);
  Block round = {assign(items, extreme("smaller", binary(job.space.items, "-", first), max_items)),
                 assign(slots, binary(binary(number(2), "*", stores_each), "*", items)),
                 evaluate(call("clear_claims", {}, {table, slots, verbatim("stream", {})}))};

  const auto add_kernel = [&](const char* name, const Block& work, const Expr& predicate, bool is_parallel,
                              const std::string& note) {
    Block each = counters_at(binary(first, "+", use(item)), job);
    append(each, work);
    Statement all = counted_loop(item, items, each, job.loop.line);
    if (is_parallel) all.distribution = Distribution::strided;
    Predicates predicates = job.predicates;
    if (predicate) predicates.push_back(predicate);
    Function& kernel = define(name, {all}, predicates);
    kernel.note = fmt::format("Line {}: {}", job.loop.line, note);
    kernel.parallelism = is_parallel ? nest.parallelism() : 0;
    const Expr blocks =
        call("blocks_for", int_type(), {items, number(1), verbatim("most_blocks", int_type())});
    round.push_back(is_parallel ? launch_of(kernel, blocks, verbatim("threads_per_block", int_type()))
                                : launch_of(kernel, number(1), number(1)));
  };
  const auto ask = [&](const char* question, const Expr& address) {
    return call(question, bool_type(), {table, address, use(item), slots});
  };
  const auto with_stores = [&](const std::function<Block(const Statement&, bool conflicts)>& replace) {
    return thread_body(job.loop, nest, [&](const Statement& statement) -> std::optional<Block> {
      if (statement.kind != Statement::Kind::assign || base_variable(statement.target) != nullptr)
        return std::nullopt;
      return replace(statement, nest.conflicting_stores.contains(&statement));
    });
  };

  if (nest.is_tested) {
    const Block work = thread_body(job.loop, nest);
    const Expr collides = make({Node::Kind::field, bool_type(), "collides", {table->operands[0]}});
    add_kernel("_claim",
               dry_run(work, false, [&](const Expr& address) { return evaluate(ask("claim", address)); }),
               nullptr, true, "the indices are beyond proof, so each iteration first claims what it writes.");
    add_kernel("_test",
               dry_run(work, true, [&](const Expr& address) { return evaluate(ask("test_claim", address)); }),
               nullptr, true, "each iteration then looks for another's claim on what it accesses.");
    add_kernel("_kernel", work, negation(collides), true, describe(nest, ""));
    add_kernel("_in_order", work, collides, false,
               "one thread runs a round in which two iterations collide.");
  } else {
    add_kernel("_claim", with_stores([&](const Statement& store, bool conflicts) {
                 return conflicts ? Block{evaluate(ask("claim", address_of(store.target)))} : Block{};
               }),
               nullptr, true,
               "iterations may write the same element, so each first claims it, and the latest wins.");
    add_kernel(
        "_kernel", with_stores([&](const Statement& store, bool conflicts) {
          return Block{conflicts ? branch(ask("holds_claim", address_of(store.target)), {store}) : store};
        }),
        nullptr, true, describe(nest, ""));
  }
  Statement rounds = counted_loop(variable_of(first), job.space.items, round, job.loop.line);
  rounds.bounds->step = max_items;
  return {rounds};
}

}  // namespace perceptile::translate::compiler
