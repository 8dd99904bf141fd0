#include "translate/compiler/updates.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "translate/compiler/flow.hpp"

namespace perceptile::translate::compiler {
namespace {

/// Strips the casts that at most round, or that wrap around as the target does anyway.
Expr within_kind(const Expr& value, const Type& target) {
  const bool is_no_op = is(value, Node::Kind::cast) && value->type.kind == target.kind &&
                        value->operands[0]->type.kind == target.kind && value->type.bytes >= target.bytes;
  return is_no_op ? within_kind(value->operands[0], target) : value;
}

/// What is left of a chain of one operation once `target` is taken out, or null if it is not in the chain.
Expr rest_of(const Expr& value, const Expr& target, const std::string& symbol) {
  const Expr chain = within_kind(value, target->type);
  const bool subtracts = symbol == "+" && is(chain, Node::Kind::binary, "-");
  if ((!subtracts && !is(chain, Node::Kind::binary, symbol)) ||
      chain->type.is_real() != target->type.is_real())
    return nullptr;
  for (int side = 0; side < (subtracts ? 1 : 2); ++side) {
    const Expr& other = chain->operands[1 - side];
    if (same(within_kind(uncast(chain->operands[side]), target->type), target))
      return subtracts
                 ? make({.kind = Node::Kind::unary, .type = other->type, .text = "-", .operands = {other}})
                 : other;
    if (const Expr rest = rest_of(chain->operands[side], target, symbol))
      return binary(rest, chain->text, other);
  }
  return nullptr;
}

std::optional<Update> extreme_update(const Expr& target, const std::string& name, const Expr& a,
                                     const Expr& b) {
  const Expr other = uncast(same(uncast(a), target) ? b : a);
  const bool is_kept = can_represent(target->type, other->type) ||
                       (target->type.is_real() && other->type.is_real()) ||
                       constant_value(convert(other, target->type));
  if (name.empty() || !is_kept || (!same(uncast(a), target) && !same(uncast(b), target))) return std::nullopt;
  const bool is_minimum = name == "smaller" || name.starts_with("fmin");
  return Update{target, is_minimum ? "Least" : "Greatest", convert(other, target->type)};
}

std::optional<Update> candidate_update(const Statement& statement) {
  if (statement.kind == Statement::Kind::branch && statement.body.size() == 1 && statement.other.empty()) {
    const Statement& only = statement.body[0];
    if (only.kind != Statement::Kind::assign || !only.operation.empty()) return std::nullopt;
    return extreme_update(only.target, extreme_chosen(statement.value, only.value, only.target), only.value,
                          only.target);
  }
  if (statement.kind != Statement::Kind::assign || !statement.target->type.is_number()) return std::nullopt;
  const Expr& target = statement.target;
  Expr value = assigned_value(statement);
  if (is(value, Node::Kind::cast)) value = value->operands[0];
  if (is(value, Node::Kind::ternary)) {
    const std::vector<Expr>& parts = value->operands;
    return extreme_update(target, extreme_chosen(parts[0], parts[1], parts[2]), parts[1], parts[2]);
  }
  for (const char* name : {"smaller", "larger", "fmin", "fminf", "fmax", "fmaxf"}) {
    if (is(value, Node::Kind::call, name))
      return extreme_update(target, name, value->operands[0], value->operands[1]);
  }
  for (const auto& [symbol, name] :
       {std::pair("+", "Sum"), {"*", "Product"}, {"|", "BitOr"}, {"&", "BitAnd"}, {"^", "BitXor"}}) {
    const Expr rest = rest_of(value, target, symbol);
    const bool is_truth = target->type.kind == Type::Kind::boolean;
    if (rest &&
        (!is_truth || (std::string_view(name).starts_with("Bit") && uncast(rest)->type == bool_type())))
      return Update{target, name, convert(rest, target->type)};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Update> update_of(const Statement& statement) {
  std::optional<Update> update = candidate_update(statement);
  const auto is_target = [&](const Expr& node) { return same(node, update->target); };
  return update && update->target->type.is_number() && !any_node(update->operand, is_target) ? update
                                                                                             : std::nullopt;
}

bool is_only_target(const Block& block, Var variable, const std::function<bool(const Statement&)>& test) {
  return std::ranges::all_of(block, [&](const Statement& statement) {
    if (!referenced({statement}).contains(variable) || test(statement)) return true;
    const auto mentions = [&](const Expr& expression) { return used(expression).contains(variable); };
    return std::ranges::none_of(expressions_of(statement), mentions) &&
           is_only_target(statement.body, variable, test) && is_only_target(statement.other, variable, test);
  });
}

std::optional<Update> reduction_of(const Block& block, Var variable) {
  std::optional<Update> first;
  const auto updates = [&](const Statement& statement) {
    const std::optional<Update> update = update_of(statement);
    if (!update || variable_of(update->target) != variable) return false;
    first = first.value_or(*update);
    return update->operation == first->operation;
  };
  return is_only_target(block, variable, updates) ? first : std::nullopt;
}

Expr combiner(const std::string& operation) { return verbatim(operation + "{}", {}); }

Expr identity_of(const std::string& operation, const Type& type) {
  if (operation == "Product") return number(1, type);
  const bool is_minimum = operation == "Least";
  if (!is_minimum && operation != "Greatest" && operation != "BitAnd") return number(0, type);
  if (type.is_real()) return real_number(is_minimum ? HUGE_VAL : -HUGE_VAL, type);
  if (type.kind == Type::Kind::boolean) return number(operation == "Greatest" ? 0 : 1, type);
  if (operation == "BitAnd" || !type.is_signed)
    return convert(number(operation == "Greatest" ? 0 : -1), type);
  return verbatim(fmt::format("INT{}{}", 8 * type.bytes, is_minimum ? "_MAX" : "_MIN"), type);
}

std::string extreme_chosen(const Expr& condition, const Expr& yes, const Expr& no) {
  const Expr test = uncast(condition);
  if (!is(test, Node::Kind::binary) || test->type != bool_type() ||
      (test->text[0] != '<' && test->text[0] != '>'))
    return "";
  const auto is_operand = [&](int side, const Expr& value) {
    return same(uncast(test->operands[side]), uncast(value));
  };
  const bool is_less = test->text[0] == '<';
  if (is_operand(0, yes) && is_operand(1, no)) return is_less ? "smaller" : "larger";
  if (is_operand(0, no) && is_operand(1, yes)) return is_less ? "larger" : "smaller";
  return "";
}

}  // namespace perceptile::translate::compiler
