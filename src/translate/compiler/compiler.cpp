#include "translate/compiler/compiler.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "translate/compiler/aggregates.hpp"
#include "translate/compiler/counted_loops.hpp"
#include "translate/compiler/flow.hpp"
#include "translate/compiler/lowering.hpp"
#include "translate/compiler/print.hpp"
#include "translate/compiler/schedule.hpp"
#include "translate/compiler/searches.hpp"
#include "translate/compiler/transforms.hpp"

namespace perceptile::translate {
namespace compiler {
namespace {

/// The analysis must be able to tell what each pointer points into, and how far it moves.
void refuse_untracked_pointers(const Expr& node, bool is_argument, int line) {
  if (is(node, Node::Kind::address)) throw Refusal(line, "it keeps the address of a variable or a field");
  if (node->type.kind == Type::Kind::none) throw Refusal(line, "it uses a value of no known type");
  if (is(node, Node::Kind::cast) && node->type.is_pointer()) {
    const Type& from = *node->operands[0]->type.element;
    const Type& to = *node->type.element;
    if (node->operands[0]->type.is_array() && !is_argument)
      throw Refusal(line, "it keeps a pointer into an array of fixed size");
    if (from != to && (from.bytes == 0 || to.bytes == 0 || node->operands[0]->type.is_array()))
      throw Refusal(line, fmt::format("it casts a pointer to {} into one to {}", from.name, to.name));
  }
  if (is(node, Node::Kind::binary) && node->operands[0]->type.is_array())
    throw Refusal(line, "it keeps a pointer into an array of fixed size");
  for (const Expr& operand : node->operands)
    refuse_untracked_pointers(operand, node->function != nullptr, line);
}

void prepare(Function& function, Program& program) {
  byte_loads_to_shifts(function.body);
  propagate_loop_constants(function.body);
  remove_dead_code(function.body);
  for_each_statement(function.body, [](const Statement& statement) {
    for (const Expr& expression : expressions_of(statement))
      refuse_untracked_pointers(expression, false, statement.line);
  });
  canonicalise_loops(function.body, program);
  remove_dead_code(function.body);
}

}  // namespace
}  // namespace compiler

Translation translate(const Source& source, Style style) {
  using namespace compiler;
  Program program;
  program.line = line_of(source.original());
  program.is_plain = style == Style::plain;
  Function& entry = program.entry;
  entry = Lowering(program).function(source.original());
  for (Function& helper : program.functions) prepare(helper, program);
  split_structures(entry, program);
  prepare(entry, program);

  Expr result;
  if (entry.result.kind != Type::Kind::none) {
    entry.parameters.push_back(program.declare("result", pointer_to(entry.result)));
    result = element(use(entry.parameters.back()));
  }
  relax_exits(entry.body, {});
  entry.body = without_jumps(entry.body, Statement::Kind::jump_return, result, program);
  relax_exits(entry.body, {});
  canonicalise_loops(entry.body, program);
  remove_dead_code(entry.body);
  if (!stores(entry.body)) throw Refusal(source.original(), entry.name + " has no effect");
  nest_conditions(entry.body);
  widen_alternating_loops(entry.body, {});
  split_argmax_loops(entry.body, {}, program);
  schedule(program, result);
  return print(program);
}

}  // namespace perceptile::translate
