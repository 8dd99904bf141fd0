#include "translate/compiler/staging.hpp"

#include "translate/compiler/affine.hpp"
#include "translate/compiler/flow.hpp"

namespace perceptile::translate::compiler {
namespace {

constexpr std::size_t max_staged = 4;  // more would crowd the registers

struct StagedElement {
  Expr place;
  Expr first, stride;
  bool is_loaded;  ///< an iteration reads the old value
};

/// The elements that are read whenever the expression is evaluated.
void find_certain_loads(const Expr& value, std::vector<Expr>& loads) {
  for (const Expr& operand : value->operands) {
    find_certain_loads(operand, loads);
    if (short_circuits(value)) break;
  }
  if (is(value, Node::Kind::element)) loads.push_back(value);
}

Expr at_zero(const Expr& value, Var counter) {
  return rewrite(value, [&](const Expr& node) -> Expr {
    if (variable_of(uncast(node)) == counter) return number(0, node->type);
    if (!used(node).contains(counter)) return node;
    if (is(node, Node::Kind::binary, "*")) {
      const auto vanishes = [&](const Expr& factor) { return constant_value(at_zero(factor, counter)) == 0; };
      return std::ranges::any_of(node->operands, vanishes) ? number(0, node->type) : nullptr;
    }
    if (!is(node, Node::Kind::cast)) return nullptr;
    const Expr operand = at_zero(node->operands[0], counter);
    const int64_t constant = constant_value(operand).value_or(-1);
    return constant >= 0 && constant <= INT32_MAX ? number(constant, node->type)
                                                  : convert(operand, node->type);
  });
}

int assignments_of(const Block& block, const std::function<bool(const Expr&)>& is_target) {
  int count = 0;
  for_each_statement(block, [&](const Statement& statement) {
    count += statement.kind == Statement::Kind::assign && is_target(statement.target) ? 1 : 0;
  });
  return count;
}

std::optional<StagedElement> staged(const Expr& place, const Definitions& definitions,
                                    const Statement& loop) {
  const auto changes = [&](Var variable) {
    return assignments_of(loop.body, [&](const Expr& target) { return base_variable(target) == variable; }) >
           1;
  };
  const Expr whole = definitions.expanded(place);
  if (!is(whole, Node::Kind::element) || !whole->type.is_number() || !whole->operands[0]->type.is_pointer() ||
      !std::ranges::all_of(whole->operands, is_speculatable) || std::ranges::any_of(used(place), changes) ||
      !(used(whole) & assigned(loop.body)).empty())
    return std::nullopt;
  const Var counter = loop.bounds->counter;
  const Expr stride = stride_in(whole, counter);
  if (!stride || constant_value(stride) == 0) return std::nullopt;
  const auto is_place = [&](const Expr& node) { return same(node, place); };
  const auto access = std::ranges::find_if(
      loop.body, [&](const Statement& statement) { return any_node(Block{statement}, is_place); });
  const bool overwrites = access->kind == Statement::Kind::assign && access->operation.empty() &&
                          is_place(access->target) && !any_node(access->value, is_place);
  return StagedElement{.place = place,
                       .first = address_of(at_zero(whole, counter)),
                       .stride = stride,
                       .is_loaded = !overwrites};
}

/// Only what every iteration accesses is certain to exist.
std::vector<StagedElement> elements_to_stage(const Statement& loop) {
  std::vector<StagedElement> elements;
  Definitions definitions;
  for (const Statement& statement : loop.body) {
    std::vector<Expr> places;
    if (statement.value) find_certain_loads(statement.value, places);
    if (statement.kind == Statement::Kind::assign) find_certain_loads(statement.target, places);
    for (const Expr& place : places) {
      const auto is_it = [&](const StagedElement& other) { return same(other.place, place); };
      if (elements.size() == max_staged || std::ranges::any_of(elements, is_it)) continue;
      if (const auto found = staged(place, definitions, loop)) elements.push_back(*found);
    }
    definitions.see(statement, false);
  }
  return elements;
}

}  // namespace

void stage_accesses(Statement& loop, Program& program) {
  const auto hides_accesses = [](const Expr& node) {
    return is(node, Node::Kind::address) ||
           (node->function != nullptr && touches_memory(node->function->body));
  };
  if (has_loop(loop.body) || jumps(loop.body, Statement::Kind::jump_continue) ||
      any_node(loop.body, hides_accesses))
    return;
  Block bindings;
  for (const auto& [place, first, stride, is_loaded] : elements_to_stage(loop)) {
    const auto is_place = [&](const Expr& target) { return same(target, place); };
    const auto always_stores = [&](const Statement& statement) {
      return statement.kind == Statement::Kind::assign && is_place(statement.target);
    };
    const bool is_stored = assignments_of(loop.body, is_place) > 0;
    if (is_stored && std::ranges::none_of(loop.body, always_stores)) continue;
    const Var array = variable_of(place->operands[0]);
    const Var pointer = program.declare(array != nullptr ? array->name + "_at" : "element",
                                        pointer_to(place->type, !is_stored));
    std::vector<Expr> arguments = {first};
    if (constant_value(stride) != 1) arguments.push_back(uncast(stride));
    const char* const mode = !is_stored ? "strided_load" : is_loaded ? "strided_update" : "strided_store";
    bindings.push_back(assign(use(pointer), call(mode, pointer->type, arguments)));
    rewrite(loop.body, replacing(place, element(use(pointer))));
    loop.parameters.push_back(pointer);
  }
  loop.body.insert(loop.body.begin(), bindings.begin(), bindings.end());
}

}  // namespace perceptile::translate::compiler
