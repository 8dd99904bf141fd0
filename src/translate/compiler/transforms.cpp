#include "translate/compiler/transforms.hpp"

#include <algorithm>
#include <utility>

#include "translate/compiler/aggregates.hpp"
#include "translate/compiler/flow.hpp"
#include "translate/source.hpp"

namespace perceptile::translate::compiler {
namespace {

/// Removes the branches that constants decide, and the unreachable code after a jump.
Block without_dead_branches(const Block& block) {
  Block out;
  for (Statement statement : block) {
    statement.body = without_dead_branches(statement.body);
    statement.other = without_dead_branches(statement.other);
    if (statement.kind == Statement::Kind::loop && !statement.body.empty() &&
        statement.body.back().kind == Statement::Kind::jump_continue)
      statement.body.pop_back();
    const auto known =
        statement.kind == Statement::Kind::branch ? constant_value(statement.value) : std::nullopt;
    append(out, !known ? Block{statement} : *known != 0 ? statement.body : statement.other);
    if (!out.empty() && out.back().kind >= Statement::Kind::jump_break) break;
  }
  return out;
}

void edit(Block& block, const std::set<const Statement*>& chosen, void (*change)(Statement&)) {
  for (Statement& statement : block) {
    if (chosen.contains(&statement)) change(statement);
    edit(statement.body, chosen, change);
    edit(statement.other, chosen, change);
  }
}

void relax_loop(Statement& loop, const Variables& after) {
  const AccessSet found = collect_accesses(loop, {}, {.assumes_invariant_loads = false});
  if (!found.assumed.empty()) return;
  edit(loop.body, found.never_taken, [](Statement& statement) { statement.value = number(0, bool_type()); });
  if (!loop.bounds || !loop.other.empty() || after.contains(loop.bounds->counter)) return;
  edit(loop.body, found.last_exits,
       [](Statement& statement) { statement.kind = Statement::Kind::jump_continue; });
  for (Statement& statement : loop.body) {
    const bool only_leaves =
        statement.body.size() == 1 && statement.body[0].kind == Statement::Kind::jump_break;
    if (only_leaves && found.monotonic_exits.contains(&statement) && is_speculatable(statement.value))
      statement.body[0].kind = Statement::Kind::jump_continue;
    // With the break gone, later iterations reach this statement too.
    const bool is_idle = !any_node(Block{statement}, [](const Expr& node) { return !is_speculatable(node); });
    if (!is_idle || has_loop({statement}) || !(assigned({statement}) & after).empty()) return;
  }
}

Expr specialised(const Expr& expression, const Expr& condition, bool outcome) {
  return rewrite(expression, [&](const Expr& node) -> Expr {
    if (!is(node, Node::Kind::ternary) || !same(uncast(node->operands[0]), condition)) return nullptr;
    return specialised(node->operands[outcome ? 1 : 2], condition, outcome);
  });
}

void specialise(Block& block, const Expr& condition, bool outcome) {
  for (Statement& statement : block) {
    if (statement.kind == Statement::Kind::branch && same(uncast(statement.value), condition))
      statement.value = number(outcome ? 1 : 0, bool_type());
    if (statement.kind == Statement::Kind::branch &&
        same(uncast(statement.value), uncast(negation(condition))))
      statement.value = number(outcome ? 0 : 1, bool_type());
    specialise(statement.body, condition, outcome);
    specialise(statement.other, condition, outcome);
  }
}

void expand_initialisers(Block& block, Var array, Program& program) {
  Block out;
  for (Statement& statement : block) {
    expand_initialisers(statement.body, array, program);
    expand_initialisers(statement.other, array, program);
    if (!statement.target || variable_of(statement.target) != array)
      out.push_back(statement);
    else if (statement.value)
      append(out, stores_for(statement.target, statement.value, statement.line, program));
  }
  block = std::move(out);
}

/// The known constants that the statement preserves, and any that it sets.
Constants constants_after_one(const Statement& statement, Constants known) {
  const bool runs_through = statement.kind == Statement::Kind::loop &&
                            !jumps(statement.body, Statement::Kind::jump_continue) &&
                            !jumps(statement.body, Statement::Kind::jump_break);
  const Constants at_end =
      runs_through ? constants_after(statement.other, constants_after(statement.body, known)) : Constants{};
  for (const Var variable : assigned({statement})) {
    if (!at_end.contains(variable) || !known.contains(variable) ||
        !same(at_end.at(variable), known.at(variable)))
      known.erase(variable);
  }
  if (statement.bounds) known.erase(statement.bounds->counter);
  const bool sets = statement.kind == Statement::Kind::assign && statement.operation.empty() &&
                    variable_of(statement.target) != nullptr;
  if (sets && (is(uncast(statement.value), Node::Kind::number) || constant_value(statement.value)))
    known[variable_of(statement.target)] = statement.value;
  return known;
}

void propagate_constants(Block& block, Constants known) {
  for (Statement& statement : block) {
    Constants after = constants_after_one(statement, known);
    const bool is_loop = statement.kind == Statement::Kind::loop;
    propagate_constants(statement.body, is_loop ? after : known);
    if (!is_loop) propagate_constants(statement.other, known);
    for (const Var variable : is_loop ? assigned(statement.body) : Variables{}) {
      if (after.contains(variable))
        statement.body.insert(statement.body.begin(),
                              assign(use(variable), after.at(variable), statement.line));
    }
    known = std::move(after);
  }
}

/// The integer variable, if `pointer` is its address cast to a pointer to bytes.
Expr word_behind(const Expr& pointer) {
  if (!is(pointer, Node::Kind::cast) || !pointer->type.is_pointer() ||
      !is(pointer->operands[0], Node::Kind::address))
    return nullptr;
  const Expr& word = pointer->operands[0]->operands[0];
  const Type& part = *pointer->type.element;
  return part.kind == Type::Kind::integer && part.bytes == 1 && word->type.is_integral() &&
                 variable_of(word) != nullptr
             ? word
             : nullptr;
}

}  // namespace

Constants constants_after(const Block& block, Constants known) {
  for (const Statement& statement : block) known = constants_after_one(statement, std::move(known));
  return known;
}

void propagate_loop_constants(Block& block) { propagate_constants(block, {}); }

void byte_loads_to_shifts(Block& block) {
  std::map<Var, Expr, InOrderOfCreation> words;  // null for a pointer that is set in any other way
  Variables written;
  for_each_statement(block, [&](const Statement& statement) {
    if (statement.kind != Statement::Kind::assign) return;
    if (is(statement.target, Node::Kind::element))
      written = std::move(written) | used(statement.target->operands[0]);
    if (variable_of(statement.target) == nullptr) return;
    const auto [word, is_new] = words.emplace(variable_of(statement.target), word_behind(statement.value));
    if (!is_new) word->second = nullptr;
  });
  const Rule shifted = [&](const Expr& node) -> Expr {
    if (!is(node, Node::Kind::element) || !(used(node->operands[0]) & written).empty()) return nullptr;
    const Var pointer = variable_of(node->operands[0]);
    const Expr word =
        pointer != nullptr && words.contains(pointer) ? words.at(pointer) : word_behind(node->operands[0]);
    return word ? convert(binary(word, ">>", binary(number(8), "*", node->operands[1])), node->type)
                : nullptr;
  };
  rewrite(block, shifted);
}

void nest_conditions(Block& block) {
  for (Statement& statement : block) {
    nest_conditions(statement.body);
    nest_conditions(statement.other);
    if (statement.kind == Statement::Kind::assign && statement.operation.empty() &&
        variable_of(statement.target) != nullptr && is(statement.value, Node::Kind::ternary) &&
        !update_of(statement)) {
      const std::vector<Expr> parts = statement.value->operands;
      const bool keeps_first = same(parts[1], statement.target);
      const Statement change = assign(statement.target, parts[keeps_first ? 2 : 1], statement.line);
      if ((keeps_first || same(parts[2], statement.target)) && update_of(change))
        statement = branch(keeps_first ? negation(parts[0]) : parts[0], {change}, {}, statement.line);
    }
    if (statement.kind != Statement::Kind::branch || !statement.other.empty()) continue;
    const Expr both = uncast(statement.value);
    if (!is(both, Node::Kind::binary, "&&")) continue;
    const auto is_kept_by = [&](const Expr& test) {
      return std::ranges::any_of(statement.body, [&](const Statement& set) {
        return set.kind == Statement::Kind::assign && !extreme_chosen(test, set.value, set.target).empty();
      });
    };
    const std::vector<Expr>& tests = both->operands;
    const bool swaps = is_kept_by(tests[0]) && is_speculatable(tests[1]);
    if (swaps || is_kept_by(tests[1]))
      statement =
          branch(tests[swaps ? 1 : 0], {branch(tests[swaps ? 0 : 1], statement.body, {}, statement.line)}, {},
                 statement.line);
  }
}

bool chooses_stores(const Statement& loop) {
  const Variables changed = assigned({loop});
  bool found = false;
  for_each_statement(loop.body, [&](const Statement& statement) {
    found = found ||
            (statement.kind == Statement::Kind::branch && stores(statement.body) && stores(statement.other) &&
             is_speculatable(statement.value) && (used(statement.value) & changed).empty() &&
             !(statement.body[0].target && statement.other[0].target &&
               same(statement.body[0].target, statement.other[0].target)));
  });
  return found;
}

void relax_exits(Block& block, const Variables& after) {
  const std::vector<Variables> live = live_at_each(block, {after});
  for (std::size_t at = 0; at < block.size(); ++at) {
    Statement& statement = block[at];
    bool has_exit = false;
    for_each_statement(statement.body, [&](const Statement& inner) {
      has_exit =
          has_exit || inner.kind == Statement::Kind::jump_break || inner.kind == Statement::Kind::jump_return;
    });
    if (statement.kind == Statement::Kind::loop && has_exit) relax_loop(statement, live[at + 1]);
    if (statement.kind != Statement::Kind::branch) continue;
    relax_exits(statement.body, live[at + 1]);
    relax_exits(statement.other, live[at + 1]);
  }
  block = without_dead_branches(block);
}

std::optional<Statement> unswitched(const Statement& loop, const Variables& on_device) {
  const Variables unknown = assigned({loop}) | on_device;
  const auto is_invariant = [&](const Expr& test) {
    return is_speculatable(test) && (used(test) & unknown).empty() && !used(test).empty();
  };
  Expr condition;
  for_each_statement(loop.body, [&](const Statement& statement) {
    if (!condition && statement.kind == Statement::Kind::branch && is_invariant(statement.value))
      condition = uncast(statement.value);
  });
  any_node(loop.body, [&](const Expr& node) {
    if (!condition && is(node, Node::Kind::ternary) && !node->type.is_real() &&
        is_invariant(node->operands[0]))
      condition = uncast(node->operands[0]);
    return false;
  });
  if (!condition) return std::nullopt;
  const auto copy = [&](bool outcome) {
    Block specialised_loop = {loop};
    specialise(specialised_loop, condition, outcome);
    rewrite(specialised_loop, [&](const Expr& node) { return specialised(node, condition, outcome); });
    return without_dead_branches(specialised_loop);
  };
  return branch(condition, copy(true), copy(false), loop.line);
}

std::optional<Block> with_test_as_break(const Statement& loop) {
  if (!loop.value || jumps(loop.body, Statement::Kind::jump_continue)) return std::nullopt;
  Block block;
  Statement endless{.kind = Statement::Kind::loop, .line = loop.line, .body = loop.body};
  append(endless.body, loop.other);
  if (const auto& bounds = loop.bounds) {
    block.push_back(assign(use(bounds->counter), bounds->start, loop.line));
    endless.body.push_back(assign(use(bounds->counter), bounds->step, loop.line, bounds->down ? "-" : "+"));
  }
  endless.body.insert(
      loop.is_do_while ? endless.body.end() : endless.body.begin(),
      branch(negation(loop.value), {{Statement::Kind::jump_break, loop.line}}, {}, loop.line));
  block.push_back(endless);
  return block;
}

void widen_alternating_loops(Block& block, const Live& after) {
  const std::vector<Variables> live = live_at_each(block, after);
  for (std::size_t at = 0; at < block.size(); ++at) {
    Statement& statement = block[at];
    const Live inside = statement.kind == Statement::Kind::loop
                            ? live_in_body(statement, live[at + 1])
                            : Live{live[at + 1], after.on_break, after.on_continue};
    widen_alternating_loops(statement.body, inside);
    widen_alternating_loops(statement.other, inside);
    std::optional<LoopBounds>& bounds = statement.bounds;
    if (!bounds || live[at + 1].contains(bounds->counter) || bounds->down ||
        constant_value(bounds->step) != 2 || !statement.other.empty() || !bounds->counter->type.is_signed ||
        !is(bounds->start, Node::Kind::binary, "+") || !is_speculatable(bounds->start) ||
        !(used(bounds->start) & assigned({statement})).empty())
      continue;
    const auto is_unsigned = [](const Expr& node) {
      return node->type.kind == Type::Kind::integer && !node->type.is_signed;
    };
    if (any_node(statement.value, is_unsigned) || any_node(bounds->start, is_unsigned)) continue;
    const auto is_parity = [](const Expr& part) {
      return (is(part, Node::Kind::binary, "%") && constant_value(part->operands[1]) == 2) ||
             (is(part, Node::Kind::binary, "&") && constant_value(part->operands[1]) == 1);
    };
    const std::vector<Expr>& parts = bounds->start->operands;
    if (is_parity(parts[0]) == is_parity(parts[1]) || jumps(statement.body, Statement::Kind::jump_break))
      continue;
    // A remainder may be -1. The parity's own operand keeps the test a polynomial.
    const Expr& parity = parts[is_parity(parts[0]) ? 0 : 1];
    const Expr& base = parts[is_parity(parts[0]) ? 1 : 0];
    const Expr counter = use(bounds->counter);
    const Expr is_even =
        binary(binary(binary(binary(counter, "-", base), "+", parity->operands[0]), "%", number(2)),
               "==", number(0));
    statement.body = {branch(binary(binary(counter, ">=", bounds->start), "&&", is_even), statement.body, {},
                             statement.line)};
    bounds->start = binary(base, "-", number(parity->text == "%" ? 1 : 0));
    bounds->step = number(1);
  }
}

std::optional<Fusion> fusion_of(const Statement& loop, const Variables& after) {
  const auto is_scalar = [](const Statement& statement) {
    return !has_loop({statement}) && !stores({statement});
  };
  const auto is_plain_loop = [](const Statement& statement) {
    return statement.bounds && statement.other.empty() &&
           !jumps(statement.body, Statement::Kind::jump_break) &&
           !jumps(statement.body, Statement::Kind::jump_continue);
  };
  if (!is_plain_loop(loop)) return std::nullopt;
  const Live live = live_in_body(loop, after);
  const std::vector<Variables> live_at = live_at_each(loop.body, live);
  const auto first = std::ranges::find_if_not(loop.body, is_scalar);
  const Block loops(first, loop.body.end());
  Statement outer = loop;
  outer.body.assign(loop.body.begin(), first);
  if (loops.size() == 1) {
    std::optional<Fusion> within = fusion_of(loops[0], live.next);
    if (!within) return std::nullopt;
    outer.body.push_back(within->loop);
    return Fusion{within->counter, outer};
  }

  const Variables changed = assigned(loops);
  std::optional<Statement> fused;
  for (auto part = first; part != loop.body.end(); ++part) {
    if (part->kind == Statement::Kind::undefine && !part->target->type.is_array()) continue;
    if (!is_plain_loop(*part) || !(changed & live_at[part - loop.body.begin()]).empty()) return std::nullopt;
    const bool is_nest = has_loop(part->body);
    const Statement& inner = is_nest ? part->body.back() : *part;
    if (!is_plain_loop(inner) || has_loop(inner.body) ||
        (is_nest && !std::all_of(part->body.begin(), part->body.end() - 1, is_scalar)))
      return std::nullopt;
    // No variable may carry a value from one iteration to another, or out of the loop.
    const Variables after_part = live_at[part - loop.body.begin() + 1];
    const Variables after_inner = is_nest ? live_in_body(*part, after_part).next : after_part;
    const LoopBounds& own = *inner.bounds;
    if (!(assigned(inner.body) & live_in_body(inner, after_inner).next).empty() ||
        !(changed & after_part).empty() || after_inner.contains(own.counter))
      return std::nullopt;
    if (!fused) (fused = inner)->body.clear();
    const LoopBounds& bounds = *fused->bounds;
    const auto agree = [&](const Expr& a, const Expr& b) {
      return same(a, b) && is_speculatable(a) && (used(a) & changed).empty();
    };
    if (own.down != bounds.down || own.counter->type != bounds.counter->type ||
        !agree(own.start, bounds.start) || !agree(own.limit, bounds.limit) || !agree(own.step, bounds.step))
      return std::nullopt;
    Block work = inner.body;
    if (is_nest) {
      work = {*part};
      work[0].body.pop_back();
      std::erase_if(work[0].body, [&](const Statement& statement) {
        return statement.kind == Statement::Kind::undefine && variable_of(statement.target) == own.counter;
      });
      if (assigned(work).contains(own.counter)) return std::nullopt;
      append(work[0].body, inner.body);
    }
    if (own.counter != bounds.counter && referenced(work).contains(bounds.counter)) return std::nullopt;
    rewrite(work, replacing(use(own.counter), use(bounds.counter)));
    append(fused->body, work);
  }
  if (!fused || !has_loop(fused->body)) return std::nullopt;
  outer.body.push_back(*fused);
  return Fusion{fused->bounds->counter, outer};
}

std::vector<Fission> fissions_of(const Statement& loop, const Variables& after) {
  const Block& body = loop.body;
  if (!loop.bounds || !loop.other.empty() || touches_memory(loop.bounds->start) ||
      touches_memory(loop.bounds->limit) || jumps(body, Statement::Kind::jump_break) ||
      after.contains(loop.bounds->counter))
    return {};
  const Live live = live_in_body(loop, after);
  const std::vector<Variables> live_at = live_at_each(body, live);
  const auto is_sharable = [&](const Statement& statement) {
    return !stores({statement}) && !has_loop({statement}) && (assigned({statement}) & live.next).empty();
  };
  const auto rest = std::ranges::find_if_not(body, is_sharable);
  const Block shared(body.begin(), rest);
  std::vector<Fission> fissions;
  for (auto at = rest; at != body.end(); ++at) {
    const Block first(rest, at);
    const Block second(at, body.end());
    const Variables both = (assigned(first) & referenced(second)) | (referenced(first) & assigned(second));
    const bool flows = !(assigned(first) & both & live_at[at - body.begin()]).empty() ||
                       !(both & live.next).empty() ||
                       !(referenced(shared) & (assigned(first) | assigned(second)) & live.next).empty();
    if (first.empty() || flows || jumps(first, Statement::Kind::jump_continue)) continue;
    Block loops = {loop, loop};
    loops[0].body = loops[1].body = shared;
    append(loops[0].body, first);
    append(loops[1].body, second);
    remove_dead_code(loops, after);
    if (loops.size() == 2)
      fissions.push_back({shared.size(), static_cast<std::size_t>(at - body.begin()), loops});
  }
  return fissions;
}

void make_global(Block& block, Var array, Program& program) {
  expand_initialisers(block, array, program);
  rewrite(block,
          replacing(use(array), use(program.declare(array->name, array->type, Variable::Storage::global))));
}

}  // namespace perceptile::translate::compiler
