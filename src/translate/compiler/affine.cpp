#include "translate/compiler/affine.hpp"

#include "translate/compiler/flow.hpp"

namespace perceptile::translate::compiler {

void Definitions::see(const Statement& statement, bool may_read) {
  const Var variable = statement.kind == Statement::Kind::assign ? variable_of(statement.target) : nullptr;
  const Expr value = variable != nullptr ? expanded(assigned_value(statement)) : nullptr;
  forget(assigned({statement}));
  if (value && !used(value).contains(variable) && (may_read || !touches_memory(value)))
    values_[variable] = value;
}

void Definitions::forget(const Variables& changed) {
  std::erase_if(values_, [&](const auto& entry) {
    return changed.contains(entry.first) || !(used(entry.second) & changed).empty();
  });
}

Expr Definitions::expanded(const Expr& expression) const {
  return rewrite(expression, [&](const Expr& node) {
    return node->variable != nullptr && values_.contains(node->variable) ? values_.at(node->variable)
                                                                         : nullptr;
  });
}

Expr stride_in(const Expr& value, Var counter) {
  if (!used(value).contains(counter)) return number(0, int64_type());
  if (variable_of(value) != nullptr) return number(1, int64_type());
  const bool is_element = is(value, Node::Kind::element);
  if (!is_element && !value->type.is_integral() && !value->type.is_pointer()) return nullptr;
  if (is(value, Node::Kind::cast) && value->type.is_integral() && value->type.bytes >= 4)
    return value->operands[0]->type.is_integral() ? stride_in(value->operands[0], counter) : nullptr;
  if (!is_element && !is(value, Node::Kind::binary)) return nullptr;
  const auto reads = [&](const Expr& part) {
    return is(part, Node::Kind::element) && used(part).contains(counter);
  };
  if (std::ranges::any_of(value->operands, [&](const Expr& part) { return any_node(part, reads); }))
    return nullptr;
  const Expr left = stride_in(value->operands[0], counter);
  const Expr right = stride_in(value->operands[1], counter);
  if (!left || !right) return nullptr;
  if (is_element || value->text == "+") return binary(left, "+", right);
  if (value->text == "-") return binary(left, "-", right);
  if (value->text != "*") return nullptr;
  if (!used(value->operands[0]).contains(counter)) return binary(right, "*", value->operands[0]);
  return used(value->operands[1]).contains(counter) ? nullptr : binary(left, "*", value->operands[1]);
}

}  // namespace perceptile::translate::compiler
