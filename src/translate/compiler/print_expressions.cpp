#include <algorithm>
#include <array>

#include "translate/compiler/print.hpp"

namespace perceptile::translate::compiler {
namespace {

enum Precedence {
  conditional = 1,
  either_or,
  both,
  bit_or,
  bit_xor,
  bit_and,
  equality,
  order,
  shift,
  sum,
  product,
  prefix,
  postfix
};

struct Printed {
  std::string text;
  int precedence = postfix;

  [[nodiscard]] std::string at_least(int wanted) const {
    return precedence < wanted ? "(" + text + ")" : text;
  }
};

int precedence_of(const std::string& symbol) {
  constexpr auto levels = std::to_array<std::string_view>(
      {" || ", " && ", " | ", " ^ ", " & ", " == != ", " < > <= >= ", " << >> ", " + - ", " * / % "});
  const auto has_it = [&](std::string_view level) {
    return level.find(" " + symbol + " ") != std::string_view::npos;
  };
  return either_or + static_cast<int>(std::ranges::find_if(levels, has_it) - levels.begin());
}

/// Without a cast that nobody wrote, and that C++ makes by itself.
Expr bare(const Expr& value) {
  if (!is(value, Node::Kind::cast) || !value->text.empty()) return value;
  const Type& from = value->operands[0]->type;
  const bool drops_const =
      value->type.is_pointer() && from.name.starts_with("const ") && !value->type.name.starts_with("const ");
  const bool changes_element = value->type.is_pointer() && *from.element != *value->type.element;
  return drops_const || changes_element ? value : value->operands[0];
}

class ExpressionPrinter {
 public:
  explicit ExpressionPrinter(const Names& names) : names_(names) {}

  [[nodiscard]] Printed operator()(const Expr& node) const {
    const std::vector<Expr>& operands = node->operands;
    switch (node->kind) {
      case Node::Kind::number:
        return {node->text, node->text.starts_with('-') ? prefix : postfix};
      case Node::Kind::variable:
        return {name_of(node->variable)};
      case Node::Kind::unary: {
        const Printed operand = (*this)(
            node->text == "!" || node->type == int_type() ? truth_or_promoted(operands[0]) : operands[0]);
        return {node->text + operand.at_least(operand.text.starts_with('-') ? postfix : prefix), prefix};
      }
      case Node::Kind::binary:
        return infix(node);
      case Node::Kind::choice: {
        const auto [yes, no] = balanced(operands[1], operands[2], node->type.bytes >= 4);
        return {(*this)(truth(operands[0])).at_least(either_or) + " ? " + yes.at_least(either_or) + " : " +
                    no.at_least(conditional),
                conditional};
      }
      case Node::Kind::cast:
        return cast(node);
      case Node::Kind::call:
      case Node::Kind::launch:
        return {invocation(node)};
      case Node::Kind::element:
        if (!node->text.empty()) return {"*" + (*this)(operands[0]).at_least(prefix), prefix};
        return {(*this)(operands[0]).at_least(postfix) + "[" + (*this)(uncast(operands[1])).text + "]"};
      case Node::Kind::field:
        if (is(operands[0], Node::Kind::element, "*"))
          return {(*this)(operands[0]->operands[0]).at_least(postfix) + "->" + node->text};
        return {(*this)(operands[0]).at_least(postfix) + "." + node->text};
      case Node::Kind::address:
        if (is(operands[0], Node::Kind::element, "*")) return (*this)(operands[0]->operands[0]);
        return {"&" + (*this)(operands[0]).at_least(prefix), prefix};
      case Node::Kind::list:
        break;
    }
    return {(node->type.is_array() ? "{" : node->type.name + "{") + joined(operands, 0, false) + "}"};
  }

 private:
  static Expr truth(const Expr& value) { return value->type == bool_type() ? bare(value) : value; }
  static Expr truth_or_promoted(const Expr& value) {
    return bare(value)->type.bytes < 4 ? bare(value) : truth(value);
  }

  [[nodiscard]] std::string name_of(const void* thing) const {
    return std::find_if(names_.rbegin(), names_.rend(), [&](const auto& one) { return one.first == thing; })
        ->second;
  }

  [[nodiscard]] std::string joined(const std::vector<Expr>& items, std::size_t first,
                                   bool are_converted) const {
    std::string text;
    for (std::size_t at = first; at < items.size(); ++at)
      text += (at == first ? "" : ", ") + (*this)(are_converted ? bare(items[at]) : items[at]).text;
    return text;
  }

  /// Two operands of one type, without the casts that the usual conversions would make.
  [[nodiscard]] std::pair<Printed, Printed> balanced(const Expr& a, const Expr& b, bool converts) const {
    const auto gives_type = [&](const Expr& one, const Expr& other) {
      return converts && one->type.is_number() && other->type.is_number() &&
             common_type(one->type, other->type) == a->type;
    };
    const Expr right = gives_type(a, bare(b)) ? bare(b) : b;
    return {(*this)(gives_type(bare(a), right) ? bare(a) : a), (*this)(right)};
  }

  [[nodiscard]] Printed infix(const Expr& node) const {
    const int own = precedence_of(node->text);
    const Expr& a = node->operands[0];
    const Expr& b = node->operands[1];
    const auto [left, right] =
        own <= both ? std::pair((*this)(truth(a)), (*this)(truth(b)))
        : own == shift || a->type.is_pointer()
            ? std::pair((*this)(own == shift ? truth_or_promoted(a) : a), (*this)(uncast(b)))
            : balanced(a, b, true);
    // Brackets that C does not need, but readers and compilers' warnings do.
    const int clear = own == either_or                  ? bit_or
                      : own >= bit_or && own <= bit_and ? prefix
                      : own == shift                    ? product
                      : own == equality || own == order ? shift
                                                        : own;
    const bool is_chain = left.precedence == own && own != equality && own != order;
    return {left.at_least(is_chain ? own : clear) + " " + node->text + " " +
                right.at_least(own <= both && right.precedence == own ? own : std::max(clear, own + 1)),
            own};
  }

  [[nodiscard]] Printed cast(const Expr& node) const {
    const Expr& operand = node->operands[0];
    if (operand->type.is_array()) return (*this)(operand);
    const Printed inner = (*this)(operand);
    if (node->type.name.find_first_of(" *") == std::string::npos)
      return {node->type.name + "(" + inner.text + ")"};
    return {"(" + node->type.name + ")" + inner.at_least(prefix), prefix};
  }

  [[nodiscard]] std::string invocation(const Expr& node) const {
    const std::vector<Expr>& operands = node->operands;
    if (is(node, Node::Kind::launch))
      return name_of(node->function) + "<<<" + joined({operands[0], operands[1]}, 0, true) +
             ", 0, stream>>>(" + joined(operands, 2, true) + ")";
    if (node->function != nullptr) return name_of(node->function) + "(" + joined(operands, 0, true) + ")";
    if (operands.empty()) return node->text;
    const bool is_template =
        node->text == "smaller" || node->text == "larger" || node->text.starts_with("safe_");
    const auto is_plain = [](const Expr& operand) { return !is(operand, Node::Kind::cast); };
    if (!is_template || (node->type.is_real() && std::ranges::all_of(operands, is_plain)))
      return node->text + "(" + joined(operands, 0, false) + ")";
    return node->text + "<" + node->type.name + ">(" + joined(operands, 0, true) + ")";
  }

  const Names& names_;
};

}  // namespace

std::string print(const Expr& expression, const Names& names, bool is_converted) {
  return ExpressionPrinter(names)(is_converted ? bare(expression) : expression).text;
}

}  // namespace perceptile::translate::compiler
