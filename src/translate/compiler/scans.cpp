#include "translate/compiler/scans.hpp"

#include <fmt/format.h>

#include "translate/compiler/counted_loops.hpp"
#include "translate/compiler/flow.hpp"
#include "translate/source.hpp"

namespace perceptile::translate::compiler {
namespace {

bool assigns(const Statement& statement, Var variable) {
  return statement.kind == Statement::Kind::assign && variable_of(statement.target) == variable;
}

bool sets(const Statement& statement, Var variable) {
  return assigns(statement, variable) && !used(assigned_value(statement)).contains(variable);
}

std::optional<Update> update_to(const Statement& statement, Var variable) {
  const std::optional<Update> update = update_of(statement);
  return update && variable_of(update->target) == variable ? update : std::nullopt;
}

/// Whether each statement that assigns the variable, or a branch around it, passes the test.
bool all_assignments(const Block& block, Var variable, const std::function<bool(const Statement&)>& test) {
  return std::ranges::all_of(block, [&](const Statement& statement) {
    if (!assigned({statement}).contains(variable) || test(statement)) return true;
    return !statement.target && (!statement.bounds || statement.bounds->counter != variable) &&
           all_assignments(statement.body, variable, test) &&
           all_assignments(statement.other, variable, test);
  });
}

/// The a for which `value` is a * variable + b, or null if it is not linear.
Expr slope_of(const Expr& value, Var variable) {
  const Type& type = variable->type;
  const auto has_it = [&](const Expr& part) { return used(part).contains(variable); };
  if (!has_it(value)) return number(0, type);
  if (variable_of(value) != nullptr) return number(1, type);
  if (value->type.kind != type.kind || value->type.bytes < type.bytes) return nullptr;
  const std::vector<Expr>& parts = value->operands;
  if (is(value, Node::Kind::cast)) return slope_of(parts[0], variable);
  if (!is(value, Node::Kind::binary)) return nullptr;
  const Expr left = slope_of(parts[0], variable);
  const Expr right = slope_of(parts[1], variable);
  if (!left || !right) return nullptr;
  if (value->text == "+" && has_it(parts[0]) != has_it(parts[1])) return has_it(parts[0]) ? left : right;
  if (value->text == "+" || value->text == "-") return binary(left, value->text, right);
  if (value->text == "*" && !has_it(parts[0])) return binary(parts[0], "*", right);
  const bool scales = value->text == "*" || value->text == (type.is_real() ? "/" : "<<");
  return scales && !has_it(parts[1]) ? binary(left, value->text, parts[1]) : nullptr;
}

/// y = term - compensation; t = sum + y; compensation = (t - sum) - y; sum = t;
struct KahanStep {
  Var sum, compensation;
  Expr term;
};

std::optional<KahanStep> kahan_step_at(const Block& block, std::size_t at) {
  const auto is_plain = [](const Statement& step) {
    return step.kind == Statement::Kind::assign && variable_of(step.target) != nullptr &&
           step.target->type.is_real();
  };
  Block steps;
  for (; at < block.size() && steps.size() < 4; ++at) {
    if (block[at].kind != Statement::Kind::undefine || steps.empty()) steps.push_back(block[at]);
  }
  if (steps.size() < 4 || !std::ranges::all_of(steps, is_plain)) return std::nullopt;
  const Expr corrected = assigned_value(steps[0]);
  const auto [y, t, compensation, sum] =
      std::tie(steps[0].target, steps[1].target, steps[2].target, steps[3].target);
  const auto computes = [&](int step, const Expr& value) { return same(assigned_value(steps[step]), value); };
  if (!is(corrected, Node::Kind::binary, "-") || !same(corrected->operands[1], compensation) ||
      !(computes(1, binary(sum, "+", y)) || computes(1, binary(y, "+", sum))) ||
      !computes(2, binary(binary(t, "-", sum), "-", y)) || !computes(3, t))
    return std::nullopt;
  return KahanStep{variable_of(sum), variable_of(compensation), corrected->operands[0]};
}

/// The one step of Kahan's sum that has the variable, if nothing else assigns its sum or uses its
/// compensation.
std::optional<KahanStep> kahan_step_of(const Statement& loop, Var variable) {
  std::optional<KahanStep> found;
  const auto search = [&](const Block& block) {
    for (std::size_t at = 0; at < block.size(); ++at) {
      const std::optional<KahanStep> step = kahan_step_at(block, at);
      if (step && (step->sum == variable || step->compensation == variable)) found = step;
    }
  };
  search(loop.body);
  for_each_statement(loop.body, [&](const Statement& statement) {
    search(statement.body);
    search(statement.other);
  });
  if (!found) return found;
  int mentions = 0;
  for_each_statement(loop.body, [&](const Statement& statement) {
    const auto has_it = [&](const Expr& part) { return used(part).contains(found->compensation); };
    mentions +=
        assigns(statement, found->sum) || std::ranges::any_of(expressions_of(statement), has_it) ? 1 : 0;
  });
  return mentions == 3 ? found : std::nullopt;
}

Type effect_type(const Scan& scan) {
  const std::string& value = scan.variable->type.name;
  return support_type(scan.kind == Scan::Kind::monoid   ? fmt::format("Effect<{}, {}>", value, scan.operation)
                      : scan.kind == Scan::Kind::linear ? fmt::format("LinearEffect<{}>", value)
                                                        : fmt::format("CompensatedSum<{}>", value));
}

Expr no_effect(const Scan& scan) {
  const Type& type = scan.variable->type;
  const Expr no = number(0, bool_type());
  if (scan.kind == Scan::Kind::monoid)
    return aggregate(effect_type(scan),
                     {type.is_number() ? identity_of(scan.operation, type) : zero_of(type), no});
  if (scan.kind == Scan::Kind::linear)
    return aggregate(effect_type(scan), {number(1, type), number(0, type), no});
  return aggregate(effect_type(scan), {number(0, type), number(0, type)});
}

/// Null if the statement does not itself change the scan's variable.
Expr effect_of(const Block& block, std::size_t at, const Scan& scan) {
  const Statement& statement = block[at];
  const Type& type = scan.variable->type;
  const auto effect = [&](std::vector<Expr> members) {
    return aggregate(effect_type(scan), std::move(members));
  };
  if (scan.kind == Scan::Kind::compensated) {
    const std::optional<KahanStep> step = kahan_step_at(block, at);
    return step && step->sum == scan.variable ? effect({step->term, number(0, type)}) : nullptr;
  }
  const Expr is_set = number(sets(statement, scan.variable) ? 1 : 0, bool_type());
  if (scan.kind == Scan::Kind::linear) {
    if (!assigns(statement, scan.variable)) return nullptr;
    const Expr value = assigned_value(statement);
    return effect({convert(slope_of(value, scan.variable), type),
                   rewrite(value, replacing(statement.target, number(0, type))), is_set});
  }
  if (sets(statement, scan.variable)) return effect({statement.value, is_set});
  const std::optional<Update> update = update_to(statement, scan.variable);
  return update ? effect({update->operand, is_set}) : nullptr;
}

/// Composes each change of a scan into its variable in `effects`, and drops the stores.
Block with_effects(const Block& block, const std::vector<Scan>& scans, const std::vector<Expr>& effects) {
  Block out;
  for (std::size_t at = 0; at < block.size(); ++at) {
    Statement statement = block[at];
    bool is_kept = !statement.target || base_variable(statement.target) != nullptr;
    for (std::size_t number = 0; number < scans.size(); ++number) {
      const Expr effect = effect_of(block, at, scans[number]);
      if (!effect) continue;
      out.push_back(assign(effects[number], call("followed_by", effect->type, {effects[number], effect})));
      is_kept = false;
    }
    statement.body = with_effects(statement.body, scans, effects);
    statement.other = with_effects(statement.other, scans, effects);
    if (is_kept) out.push_back(std::move(statement));
  }
  return out;
}

Expr all_together(const std::vector<Expr>& effects) {
  Expr all = effects.back();
  for (auto effect = effects.rbegin() + 1; effect != effects.rend(); ++effect)
    all = aggregate(support_type(fmt::format("BothEffects<{}, {}>", (*effect)->type.name, all->type.name)),
                    {*effect, all});
  return all;
}

void continue_to_return(Block& block, const Expr& value) {
  for (Statement& statement : block) {
    if (statement.kind == Statement::Kind::jump_continue) statement = return_of(value);
    if (statement.kind != Statement::Kind::branch) continue;
    continue_to_return(statement.body, value);
    continue_to_return(statement.other, value);
  }
}

/// Makes the block move `offset` in place of the pointer.
void move_offset(Block& block, Var pointer, const Expr& offset) {
  const Expr moved = binary(use(pointer), "+", offset);
  rewrite(block, replacing(use(pointer), moved));
  const std::function<void(Block&)> mend = [&](Block& statements) {
    for (Statement& statement : statements) {
      if (statement.target && same(statement.target, moved)) statement.target = offset;
      mend(statement.body);
      mend(statement.other);
    }
  };
  mend(block);
}

/// Whether evaluating the expression always reads `place`.
bool always_reads(const Expr& expression, const Expr& place) {
  if (same(expression, place)) return true;
  const std::vector<Expr>& operands = expression->operands;
  return std::any_of(operands.begin(), short_circuits(expression) ? operands.begin() + 1 : operands.end(),
                     [&](const Expr& operand) { return always_reads(operand, place); });
}

/// Whether the index is the counter plus terms without it.
bool follows(const Expr& index, Var counter) {
  const Expr sum = uncast(index);
  if (!is(sum, Node::Kind::binary, "+") && !is(sum, Node::Kind::binary, "-"))
    return variable_of(sum) == counter;
  const auto is_fixed = [&](int side) { return !used(sum->operands[side]).contains(counter); };
  return (is_fixed(1) && follows(sum->operands[0], counter)) ||
         (is_fixed(0) && sum->text == "+" && follows(sum->operands[1], counter));
}

}  // namespace

std::optional<Scan> scan_of(const Statement& loop, Var variable, const Variables& after) {
  const Type& type = variable->type;
  if (type.kind == Type::Kind::record &&
      all_assignments(loop.body, variable, [&](const Statement& one) { return sets(one, variable); }))
    return Scan{Scan::Kind::monoid, variable, "Keep"};
  if (!type.is_number()) return std::nullopt;
  if (const std::optional<KahanStep> step = kahan_step_of(loop, variable)) {
    if (after.contains(step->compensation)) return std::nullopt;
    return Scan{.kind = Scan::Kind::compensated, .variable = step->sum, .compensation = step->compensation};
  }
  std::string operation;
  const auto is_of_monoid = [&](const Statement& statement) {
    const std::optional<Update> update = update_to(statement, variable);
    if (update && operation.empty()) operation = update->operation;
    return update ? update->operation == operation : sets(statement, variable);
  };
  if (all_assignments(loop.body, variable, is_of_monoid))
    return Scan{Scan::Kind::monoid, variable, operation.empty() ? "Keep" : operation};
  // The product of the slopes overflows long before a signed variable does.
  const bool may_be_linear = type.is_real() || (!type.is_signed && type.bytes >= 4);
  const auto is_linear = [&](const Statement& statement) {
    return assigns(statement, variable) && slope_of(assigned_value(statement), variable);
  };
  if (may_be_linear && all_assignments(loop.body, variable, is_linear))
    return Scan{Scan::Kind::linear, variable};
  return std::nullopt;
}

Expr Summary::applied(const Expr& effect, std::size_t number, std::size_t count, const Expr& before) {
  Expr part = effect;
  for (std::size_t at = 0; at <= number && at + 1 < count; ++at)
    part = make({.kind = Node::Kind::field,
                 .type = effect->type,
                 .text = at < number ? "second" : "first",
                 .operands = {part}});
  return call("applied_to", before->type, {part, before});
}

Summary summarise_iteration(const Statement& loop, const std::vector<Scan>& scans, const Variables& carried,
                            Program& program) {
  Block body;
  std::vector<Expr> effects;
  std::vector<Expr> nones;
  for (const Scan& scan : scans) {
    effects.push_back(use(program.declare("on_" + scan.variable->name, effect_type(scan))));
    nones.push_back(no_effect(scan));
    body.push_back(assign(effects.back(), nones.back()));
  }
  append(body, with_effects(loop.body, scans, effects));
  continue_to_return(body, all_together(effects));
  body.push_back(return_of(all_together(effects)));
  remove_dead_code(body);
  if (const Variables needed = referenced(body) & carried; !needed.empty())
    throw Refusal(loop.line, (*needed.begin())->name + " keeps its value from one iteration to the next");
  return {body, all_together(nones)};
}

bool reads_after_store(const AccessSet& access_set, Var one, Var other) {
  const std::vector<Access>& all = access_set.accesses;
  for (auto store = all.begin(); store != all.end(); ++store) {
    if (store->store == nullptr || (store->array != one && store->array != other)) continue;
    for (auto read = all.begin(); read != all.end(); ++read) {
      const bool shares_inner_loop = store->loops.size() > 1 && read->is_within(*store->loops[1]);
      if (read->store == nullptr && read->array == (store->array == one ? other : one) &&
          (read > store || shares_inner_loop))
        return true;
    }
  }
  return false;
}

std::set<const Statement*> statements_counted_by(const Block& body, Var tally) {
  const auto raise =
      std::ranges::find_if(body, [&](const Statement& one) { return assigned({one}).contains(tally); });
  if (raise == body.end()) return {};
  if (raise->kind == Statement::Kind::branch)
    return statements_counted_by(assigned(raise->body).contains(tally) ? raise->body : raise->other, tally);
  auto first = raise;
  while (first != body.begin() && !jumps({*std::prev(first)}, Statement::Kind::jump_continue)) --first;
  std::set<const Statement*> counted;
  for (auto statement = first; statement != body.end(); ++statement) {
    counted.insert(&*statement);
    for (const Block* part : {&statement->body, &statement->other})
      for_each_statement(*part, [&](const Statement& inner) { counted.insert(&inner); });
  }
  return counted;
}

std::optional<Block> with_offsets_carried(const Statement& loop, const Variables& after,
                                          const VariableSource& declare) {
  Block before;
  Block whole = {loop};
  Block ends;
  for (const Var pointer : assigned({loop}) & live_before(loop, {after})) {
    const auto moves = [&](const Statement& statement) {
      return assigns(statement, pointer) && !statement.operation.empty();
    };
    if (!pointer->type.is_pointer() || !all_assignments(whole, pointer, moves)) continue;
    const Expr offset = use(declare(pointer->name + "_offset", int64_type()));
    move_offset(whole, pointer, offset);
    before.push_back(assign(offset, number(0), loop.line));
    ends.push_back(assign(use(pointer), offset, loop.line, "+"));
  }
  if (before.empty()) return std::nullopt;
  append(before, whole);
  append(before, ends);
  return before;
}

std::optional<Block> collapsed(const Statement& loop, const Variables& after, const VariableSource& declare) {
  if (loop.body.empty()) return std::nullopt;
  const Statement& inner = loop.body.back();
  const Block prefix(loop.body.begin(), loop.body.end() - 1);
  const Variables changed = assigned({loop});
  const auto is_plain = [&](const Statement* level) {
    if (!level->bounds || !level->other.empty() || jumps(level->body, Statement::Kind::jump_break))
      return false;
    const Expr count = trip_count(*level->bounds);
    return is_speculatable(count) && (used(count) & changed).empty() &&
           !after.contains(level->bounds->counter);
  };
  // Every iteration repeats what lies between the loops.
  if (!is_plain(&loop) || !is_plain(&inner) || touches_memory(prefix) || has_loop(prefix) ||
      jumps(prefix, Statement::Kind::jump_continue) ||
      !(assigned(prefix) & live_in_body(loop, after).next).empty() ||
      !(referenced(prefix) & assigned(inner.body)).empty())
    return std::nullopt;
  const Expr rows = trip_count(*loop.bounds);
  const Expr columns = trip_count(*inner.bounds);
  const Var item = declare("place", int64_type());
  Block body = {assign(use(loop.bounds->counter), counter_at(*loop.bounds, binary(use(item), "/", columns)),
                       loop.line)};
  append(body, prefix);
  body.push_back(assign(use(inner.bounds->counter),
                        counter_at(*inner.bounds, binary(use(item), "%", columns)), inner.line));
  append(body, inner.body);
  return Block{branch(binary(columns, ">", number(0)),
                      {counted_loop(item, binary(rows, "*", columns), body, loop.line)}, {}, loop.line)};
}

std::optional<Block> with_previous_element_carried(const Statement& loop, const VariableSource& declare) {
  const auto is_store = [](const Statement& statement) { return stores({statement}); };
  const auto store = std::ranges::find_if(loop.body, is_store);
  // With one store, nothing can change the element between two iterations.
  if (!loop.bounds || !loop.other.empty() || std::ranges::count_if(loop.body, is_store) != 1 ||
      !store->target || !is(store->target, Node::Kind::element) || !store->target->type.is_number() ||
      jumps(loop.body, Statement::Kind::jump_continue) || jumps(loop.body, Statement::Kind::jump_break))
    return std::nullopt;
  const LoopBounds& bounds = *loop.bounds;
  const Expr counter = use(bounds.counter);
  const Expr& array = store->target->operands[0];
  const Expr& index = store->target->operands[1];
  if (touches_memory(index) || touches_memory(array) || !(used(store->target) & assigned(loop.body)).empty())
    return std::nullopt;
  const char* const back = bounds.down ? "+" : "-";
  std::vector<Expr> spellings{rewrite(store->target, replacing(counter, binary(counter, back, bounds.step)))};
  if (follows(index, bounds.counter) && !used(array).contains(bounds.counter))
    spellings.push_back(element(array, binary(index, back, bounds.step)));
  for (const Expr& place : spellings) {
    const auto reads = [&](const Statement& statement) {
      return statement.value && statement.kind != Statement::Kind::loop &&
             always_reads(statement.value, place);
    };
    if (same(place, store->target) || std::none_of(loop.body.begin(), store + 1, reads)) continue;
    const Expr previous = use(declare("previous", place->type));
    Block head(loop.body.begin(), store);
    head.push_back(assign(previous, assigned_value(*store), store->line));
    rewrite(head, replacing(place, previous));
    Statement carried = loop;
    carried.body = head;
    carried.body.push_back(assign(store->target, previous, store->line));
    carried.body.insert(carried.body.end(), store + 1, loop.body.end());
    const Expr first = rewrite(place, replacing(counter, bounds.start));
    return Block{if_entered(loop, {assign(previous, first, loop.line), carried})};
  }
  return std::nullopt;
}

}  // namespace perceptile::translate::compiler
