#include "translate/compiler/flow.hpp"

#include <algorithm>
#include <utility>

#include "translate/source.hpp"

namespace perceptile::translate::compiler {
namespace {

bool is_memory(const Expr& node) {
  if (const Var variable = variable_of(node))
    return variable->storage == Variable::Storage::table || variable->storage == Variable::Storage::global;
  if (is(node, Node::Kind::element)) return node->operands[0]->type.is_pointer();
  return node->function != nullptr && touches_memory(node->function->body);
}

bool may_divide_by_zero(const Expr& node) {
  return (is(node, Node::Kind::binary, "/") || is(node, Node::Kind::binary, "%")) &&
         node->type.is_integral() && constant_value(node->operands[1]).value_or(0) == 0;
}

Variables used_by(const Statement& statement) {
  Variables found;
  for (const Expr& expression : expressions_of(statement)) found = std::move(found) | used(expression);
  return found;
}

/// The live variables before each test of the loop's condition.
Variables live_at_test(const Statement& loop, const Variables& after) {
  Variables live = after | (loop.value ? used(loop.value) : Variables{});
  if (loop.bounds) live = std::move(live) | used(loop.bounds->step);
  const Variables at_end = live_before(loop.other, {live});
  return live | live_before(loop.body, {at_end, after, at_end});
}

/// Whether the loop does more than assign local variables.
bool has_effect(const Statement& loop) {
  const Block whole = {loop};
  bool calls = false;
  for_each_statement(whole, [&](const Statement& statement) {
    calls = calls || statement.kind == Statement::Kind::evaluate;
  });
  return calls || loop.distribution == Distribution::closure || stores(whole) ||
         jumps(whole, Statement::Kind::jump_return);
}

bool remove_dead_statements(Block& block, Live live) {
  bool changed = false;
  for (std::size_t at = block.size(); at-- > 0;) {
    Statement& statement = block[at];
    bool is_dead = false;
    if (statement.kind == Statement::Kind::assign || statement.kind == Statement::Kind::undefine) {
      const Var base = base_variable(statement.target);
      is_dead = base != nullptr && !live.next.contains(base);
    } else if (statement.kind == Statement::Kind::branch) {
      changed = remove_dead_statements(statement.body, live) || changed;
      changed = remove_dead_statements(statement.other, live) || changed;
      is_dead = statement.body.empty() && statement.other.empty();
      statement =
          branch(statement.value, std::move(statement.body), std::move(statement.other), statement.line);
    } else if (statement.kind == Statement::Kind::loop) {
      changed = remove_dead_statements(statement.body, live_in_body(statement, live.next)) || changed;
      is_dead = !has_effect(statement) && (assigned({statement}) & live.next).empty();
    }
    if (!is_dead) live.next = live_before(statement, live);
    if (is_dead) block.erase(block.begin() + static_cast<std::ptrdiff_t>(at));
    changed = changed || is_dead;
  }
  return changed;
}

void erase_assignments(Block& block, const Variables& unread) {
  std::erase_if(block, [&](const Statement& statement) {
    const Var base = statement.target ? base_variable(statement.target) : nullptr;
    return base != nullptr && unread.contains(base);
  });
  for (Statement& statement : block) {
    erase_assignments(statement.body, unread);
    erase_assignments(statement.other, unread);
  }
}

/// Turns each return into a break out of every enclosing loop. `done` may be null if nothing follows.
Block returns_as_breaks(const Block& block, const Expr& result, const Expr& done) {
  Block out;
  for (Statement statement : block) {
    const int line = statement.line;
    const Statement exit_loop{Statement::Kind::jump_break, line};
    if (statement.kind == Statement::Kind::jump_return) {
      if (statement.value) out.push_back(assign(result, statement.value, line));
      if (done) out.push_back(assign(done, number(1, bool_type()), line));
      out.push_back(exit_loop);
      break;
    }
    const bool ends_here =
        statement.kind == Statement::Kind::loop && jumps(statement.body, Statement::Kind::jump_return);
    statement.body = returns_as_breaks(statement.body, result, done);
    statement.other = returns_as_breaks(statement.other, result, done);
    out.push_back(std::move(statement));
    if (ends_here) out.push_back(branch(done, {exit_loop}, {}, line));
  }
  return out;
}

Block structured(const Block& block, Statement::Kind kind, const Expr& result, Program& program,
                 int& budget) {
  Block out;
  for (auto at = block.begin(); at != block.end(); ++at) {
    if (--budget < 0) throw Refusal(at->line, "the function has too many ways out");
    if (!jumps({*at}, kind)) {
      out.push_back(*at);
      continue;
    }
    const auto then_the_rest = [&](Block first) {
      first.insert(first.end(), at + 1, block.end());
      return structured(first, kind, result, program, budget);
    };
    if (at->kind == Statement::Kind::branch) {
      out.push_back(branch(at->value, then_the_rest(at->body), then_the_rest(at->other), at->line));
    } else if (at->kind == Statement::Kind::loop) {
      const Block rest = then_the_rest({});
      bool needs_flag = !rest.empty();
      for_each_statement(at->body, [&](const Statement& inner) {
        needs_flag = needs_flag || (inner.kind == Statement::Kind::loop && jumps(inner.body, kind));
      });
      const Expr done = needs_flag ? use(program.declare("done", bool_type())) : nullptr;
      if (done) out.push_back(assign(done, number(0, bool_type()), at->line));
      out.push_back(*at);
      out.back().body = returns_as_breaks(at->body, result, done);
      if (!rest.empty()) out.push_back(branch(negation(done), rest, {}, at->line));
    } else if (at->value) {
      out.push_back(assign(result, at->value, at->line));
    }
    break;
  }
  return out;
}

}  // namespace

Variables operator|(Variables a, const Variables& b) {
  a.insert(b.begin(), b.end());
  return a;
}

Variables operator&(const Variables& a, const Variables& b) { return a - (a - b); }

Variables operator-(Variables a, const Variables& b) {
  for (const Var variable : b) a.erase(variable);
  return a;
}

Var base_variable(const Expr& place) {
  if (is_memory(place)) return nullptr;
  const bool is_part = is(place, Node::Kind::element) || is(place, Node::Kind::field);
  return is_part ? base_variable(place->operands[0]) : variable_of(place);
}

Variables used(const Expr& expression) {
  Variables found;
  any_node(expression, [&](const Expr& node) {
    if (node->variable != nullptr && node->variable->storage == Variable::Storage::local)
      found.insert(node->variable);
    return false;
  });
  return found;
}

Variables referenced(const Block& block) {
  Variables found;
  for_each_statement(block,
                     [&](const Statement& statement) { found = std::move(found) | used_by(statement); });
  return found;
}

Variables assigned(const Block& block) {
  Variables found;
  for_each_statement(block, [&](const Statement& statement) {
    if (statement.bounds) found.insert(statement.bounds->counter);
    if (statement.target && base_variable(statement.target) != nullptr)
      found.insert(base_variable(statement.target));
  });
  return found;
}

bool touches_memory(const Expr& expression) { return any_node(expression, is_memory); }

bool touches_memory(const Block& block) { return any_node(block, is_memory); }

bool needs_scratch(const Function& function) {
  return any_node(function.body, [](const Expr& node) {
    return (node->variable != nullptr && node->variable->storage == Variable::Storage::global) ||
           (node->function != nullptr && needs_scratch(*node->function));
  });
}

bool allocates(const Block& block) { return any_node(block, is_heap_array); }

bool stores(const Block& block) {
  return std::ranges::any_of(block, [](const Statement& statement) {
    return (statement.target && base_variable(statement.target) == nullptr) || stores(statement.body) ||
           stores(statement.other);
  });
}

bool has_loop(const Block& block) {
  return std::ranges::any_of(block, [](const Statement& statement) {
    return statement.kind == Statement::Kind::loop || has_loop(statement.body) || has_loop(statement.other);
  });
}

bool jumps(const Block& block, Statement::Kind kind) {
  return std::ranges::any_of(block, [&](const Statement& statement) {
    if (statement.kind == Statement::Kind::loop && kind != Statement::Kind::jump_return) return false;
    return statement.kind == kind || jumps(statement.body, kind) || jumps(statement.other, kind);
  });
}

bool is_speculatable(const Expr& expression) {
  return !any_node(expression, [](const Expr& node) {
    return is_memory(node) || may_divide_by_zero(node) || node->function != nullptr;
  });
}

Expr without_traps(const Expr& expression) {
  return rewrite(expression, [](const Expr& node) -> Expr {
    if (!may_divide_by_zero(node)) return nullptr;
    return call(node->text == "/" ? "safe_quotient" : "safe_remainder", node->type,
                {without_traps(node->operands[0]), without_traps(node->operands[1])});
  });
}

Variables live_before(const Statement& statement, const Live& after) {
  switch (statement.kind) {
    case Statement::Kind::undefine:
      return after.next - used(statement.target);
    case Statement::Kind::assign:
      if (variable_of(statement.target) != nullptr && statement.operation.empty())
        return (after.next - used(statement.target)) | used(statement.value);
      [[fallthrough]];
    case Statement::Kind::evaluate:
      return after.next | used_by(statement);
    case Statement::Kind::branch:
      return used_by(statement) | live_before(statement.body, after) | live_before(statement.other, after);
    case Statement::Kind::loop: {
      if (statement.is_do_while) return live_before(statement.body, live_in_body(statement, after.next));
      Variables live = live_at_test(statement, after.next);
      if (!statement.bounds) return live;
      return (live - Variables{statement.bounds->counter}) | used(statement.bounds->start);
    }
    case Statement::Kind::jump_break:
      return after.on_break;
    case Statement::Kind::jump_continue:
      return after.on_continue;
    case Statement::Kind::jump_return:
      break;
  }
  return used_by(statement);
}

Variables live_before(const Block& block, const Live& after) { return live_at_each(block, after).front(); }

std::vector<Variables> live_at_each(const Block& block, const Live& after) {
  std::vector<Variables> live(block.size() + 1, after.next);
  for (std::size_t at = block.size(); at-- > 0;)
    live[at] = live_before(block[at], {live[at + 1], after.on_break, after.on_continue});
  return live;
}

Live live_in_body(const Statement& loop, const Variables& after) {
  const Variables at_end = live_before(loop.other, {live_at_test(loop, after)});
  return {at_end, after, at_end};
}

void remove_dead_code(Block& block, const Variables& after) {
  do {
    // A variable that feeds only itself is live, but can be removed all the same.
    Variables read = after;
    for_each_statement(block, [&](const Statement& statement) {
      Variables operands = used_by(statement);
      if (statement.target && base_variable(statement.target) != nullptr)
        operands.erase(base_variable(statement.target));
      read = std::move(read) | operands;
    });
    erase_assignments(block, assigned(block) - read);
  } while (remove_dead_statements(block, {after}));
}

Block without_jumps(const Block& block, Statement::Kind kind, const Expr& result, Program& program) {
  int budget = 2000;
  return structured(block, kind, result, program, budget);
}

}  // namespace perceptile::translate::compiler
