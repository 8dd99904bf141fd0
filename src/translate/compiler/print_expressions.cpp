#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "translate/compiler/flow.hpp"
#include "translate/compiler/print.hpp"
#include "util/text.hpp"

namespace perceptile::translate::compiler {
namespace {

enum Precedence {
  conditional = 1,
  logical_or,
  logical_and,
  bit_or,
  bit_xor,
  bit_and,
  equality,
  relational,
  shift,
  additive,
  multiplicative,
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
  const auto has_it = [&](std::string_view symbols) {
    return symbols.find(" " + symbol + " ") != std::string_view::npos;
  };
  return logical_or + static_cast<int>(std::ranges::find_if(levels, has_it) - levels.begin());
}

/// Strips a cast that the source did not write, and that C++ makes implicitly.
Expr without_implicit_cast(const Expr& value) {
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
      case Node::Kind::ternary: {
        const auto [yes, no] = balanced(operands[1], operands[2], node->type.bytes >= 4);
        return {fmt::format("{} ? {} : {}", (*this)(truth(operands[0])).at_least(logical_or),
                            yes.at_least(logical_or), no.at_least(conditional)),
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
  static Expr truth(const Expr& value) {
    return value->type == bool_type() ? without_implicit_cast(value) : value;
  }
  static Expr truth_or_promoted(const Expr& value) {
    return without_implicit_cast(value)->type.bytes < 4 ? without_implicit_cast(value) : truth(value);
  }

  [[nodiscard]] std::string name_of(const void* thing) const {
    return std::find_if(names_.rbegin(), names_.rend(),
                        [&](const auto& entry) { return entry.first == thing; })
        ->second;
  }

  [[nodiscard]] std::string joined(const std::vector<Expr>& items, std::size_t first,
                                   bool are_converted) const {
    std::string text;
    for (std::size_t at = first; at < items.size(); ++at)
      text += (at == first ? "" : ", ") +
              (*this)(are_converted ? without_implicit_cast(items[at]) : items[at]).text;
    return text;
  }

  /// Two operands of one type, without the casts that the usual conversions would make.
  [[nodiscard]] std::pair<Printed, Printed> balanced(const Expr& a, const Expr& b, bool converts) const {
    const auto gives_type = [&](const Expr& one, const Expr& other) {
      return converts && one->type.is_number() && other->type.is_number() &&
             common_type(one->type, other->type) == a->type;
    };
    const Expr right = gives_type(a, without_implicit_cast(b)) ? without_implicit_cast(b) : b;
    return {(*this)(gives_type(without_implicit_cast(a), right) ? without_implicit_cast(a) : a),
            (*this)(right)};
  }

  [[nodiscard]] Printed infix(const Expr& node) const {
    const int level = precedence_of(node->text);
    const Expr& a = node->operands[0];
    const Expr& b = node->operands[1];
    const auto [left, right] =
        level <= logical_and ? std::pair((*this)(truth(a)), (*this)(truth(b)))
        : level == shift || a->type.is_pointer()
            ? std::pair((*this)(level == shift ? truth_or_promoted(a) : a), (*this)(uncast(b)))
            : balanced(a, b, true);
    // Brackets that C does not need, but readers and compilers' warnings do.
    const int clear = level == logical_or                        ? bit_or
                      : level >= bit_or && level <= bit_and      ? prefix
                      : level == shift                           ? multiplicative
                      : level == equality || level == relational ? shift
                                                                 : level;
    const bool is_chain = left.precedence == level && level != equality && level != relational;
    return {fmt::format("{} {} {}", left.at_least(is_chain ? level : clear), node->text,
                        right.at_least(level <= logical_and && right.precedence == level
                                           ? level
                                           : std::max(clear, level + 1))),
            level};
  }

  [[nodiscard]] Printed cast(const Expr& node) const {
    const Expr& operand = node->operands[0];
    if (operand->type.is_array()) return (*this)(operand);
    const Printed inner = (*this)(operand);
    if (node->type.name.find_first_of(" *") == std::string::npos)
      return {fmt::format("{}({})", node->type.name, inner.text)};
    return {fmt::format("({}){}", node->type.name, inner.at_least(prefix)), prefix};
  }

  [[nodiscard]] std::string invocation(const Expr& node) const {
    const std::vector<Expr>& operands = node->operands;
    if (const Function* callee = node->function) {
      const bool is_launch = is(node, Node::Kind::launch);
      std::vector<std::string> arguments{lower_case(callee->schedule),
                                         joined(operands, is_launch ? 2 : 0, true),
                                         needs_scratch(*callee) ? "scratch" : ""};
      std::erase(arguments, "");
      return fmt::format(
          "{}{}({})", name_of(callee),
          is_launch ? fmt::format("<<<{}, 0, stream>>>", joined({operands[0], operands[1]}, 0, true)) : "",
          fmt::join(arguments, ", "));
    }
    if (operands.empty()) return node->text;
    const bool is_template =
        node->text == "smaller" || node->text == "larger" || node->text.starts_with("safe_");
    const auto is_plain = [](const Expr& operand) { return !is(operand, Node::Kind::cast); };
    if (!is_template || (node->type.is_real() && std::ranges::all_of(operands, is_plain)))
      return fmt::format("{}({})", node->text, joined(operands, 0, false));
    return fmt::format("{}<{}>({})", node->text, node->type.name, joined(operands, 0, true));
  }

  const Names& names_;
};

}  // namespace

std::string print(const Expr& expression, const Names& names, bool is_converted) {
  return ExpressionPrinter(names)(is_converted ? without_implicit_cast(expression) : expression).text;
}

}  // namespace perceptile::translate::compiler
