#include "translate/compiler/presumptions.hpp"

#include <algorithm>
#include <utility>

#include "translate/compiler/flow.hpp"

namespace perceptile::translate::compiler {
namespace {

bool replaces(const Statement& statement, Var variable) {
  return statement.kind == Statement::Kind::assign && statement.operation.empty() &&
         variable_of(statement.target) == variable && !used(statement.value).contains(variable);
}

bool names_itself(const Statement& statement, Var variable) {
  return std::ranges::any_of(expressions_of(statement),
                             [&](const Expr& expression) { return used(expression).contains(variable); });
}

Block watched(const Block& block, Var variable, const Expr& is_set, const Expr& doubt) {
  Block out;
  for (Statement statement : block) {
    const bool sets = replaces(statement, variable);
    const bool is_loop = statement.kind == Statement::Kind::loop;
    const bool forgets = statement.kind == Statement::Kind::forget;
    const bool names_it = names_itself(statement, variable);
    if ((names_it && !sets && !forgets) || (is_loop && mentioned(statement.other).contains(variable)))
      out.push_back(branch(negation(is_set), {assign(doubt, number(1)), {Statement::Kind::finish}}));
    statement.body = watched(statement.body, variable, is_set, doubt);
    if (!is_loop) statement.other = watched(statement.other, variable, is_set, doubt);
    out.push_back(std::move(statement));
    if (sets || (forgets && names_it)) out.push_back(assign(is_set, number(sets ? 1 : 0)));
  }
  return out;
}

Expr whole_of(const Expr& value) {
  const bool converts = is(value, Node::Kind::cast) && value->type.is_whole() && value->type.bytes >= 4 &&
                        value->operands[0]->type.is_whole();
  return converts ? whole_of(value->operands[0]) : value;
}

std::optional<Segment> segment_of(const Expr& start, const Expr& limit, const Expr& row) {
  const Expr first = whole_of(start);
  if (!is(first, Node::Kind::element) || variable_of(first->operands[0]) == nullptr ||
      !first->type.is_whole() || !same(uncast(first->operands[1]), row) ||
      !same(whole_of(limit), element(first->operands[0], binary(row, "+", number(1)))))
    return std::nullopt;
  return Segment{variable_of(first->operands[0]), binary(first, ">", whole_of(limit))};
}

}  // namespace

bool seems_set_afresh(const Statement& loop, Var variable, bool starts_unset) {
  std::optional<bool> is_set_first;
  bool is_searched_for = false;
  for_each_statement(loop.body, [&](const Statement& one) {
    if (!is_set_first && names_itself(one, variable)) is_set_first = replaces(one, variable);
    is_searched_for =
        is_searched_for || (one.kind == Statement::Kind::loop && assigned(one.body).contains(variable));
  });
  return variable->type.is_number() && is_set_first == true && (starts_unset || is_searched_for);
}

Block watching_reads(const Block& work, const Variables& variables, const Expr& doubt, Program& program) {
  Block block = work;
  for (const Var variable : variables)
    block = watched(block, variable, use(program.declare(variable->name + "_is_set", bool_type())), doubt);
  return without_jumps(block, Statement::Kind::finish, nullptr, program);
}

std::map<std::size_t, Segment> segments_of(const Statement& loop) {
  std::map<Var, Expr, InOrderOfCreation> values;  // in terms of the row
  const auto expanded = [&](const Expr& expression) {
    return rewrite(expression, [&](const Expr& node) {
      return node->variable != nullptr && values.contains(node->variable) ? values.at(node->variable)
                                                                          : nullptr;
    });
  };
  const auto by_ones = [](const Statement& one) {
    return one.counting && constant_value(one.counting->step) == 1;
  };
  const Variables changed = assigned(loop.body);
  std::map<std::size_t, Segment> found;
  for (std::size_t at = 0; by_ones(loop) && at < loop.body.size(); ++at) {
    const Statement& one = loop.body[at];
    if (jumps({one}, Statement::Kind::skip)) break;
    if (by_ones(one) && !one.counting->down) {
      const std::optional<Segment> own = segment_of(
          expanded(one.counting->start), expanded(one.counting->limit), use(loop.counting->counter));
      if (own && !changed.contains(own->offsets)) found.emplace(at, *own);
    }
    const Var defined = one.target ? variable_of(one.target) : nullptr;
    const Expr value = defined != nullptr && replaces(one, defined) ? expanded(one.value) : nullptr;
    for (const Var variable : assigned({one})) values.erase(variable);
    if (value && (used(value) & changed).empty()) values[defined] = value;
  }
  return found;
}

}  // namespace perceptile::translate::compiler
