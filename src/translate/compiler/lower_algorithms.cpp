// The standard library's iterators become pointers, and its algorithms become loops.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "translate/compiler/flow.hpp"
#include "translate/compiler/lowering.hpp"

namespace perceptile::translate::compiler {
namespace {

/// The lambda or the name that an argument passes on, or else the argument itself.
CXCursor callable_in(CXCursor argument) {
  const CXCursor inner = unwrapped(argument);
  const std::vector<CXCursor> parts = operands_of(inner);
  const bool is_copy =
      inner.kind == CXCursor_CallExpr && parts.size() == 1 && is_lambda(clang_getCursorType(inner));
  return is_copy ? callable_in(parts[0]) : inner;
}

/// The operator that a function object of <functional> stands for, or the empty string.
std::string symbol_of(CXCursor argument) {
  static const std::map<std::string, std::string> symbols{
      {"plus", "+"},    {"minus", "-"},   {"multiplies", "*"}, {"divides", "/"}, {"less", "<"},
      {"greater", ">"}, {"bit_and", "&"}, {"bit_or", "|"},     {"bit_xor", "^"}};
  for (const auto& [name, symbol] : symbols) {
    if (is_standard(plain(clang_getCursorType(argument)), name)) return symbol;
  }
  return "";
}

Expr distance_between(const Expr& first, const Expr& last) {
  const bool is_offset = is(last, Node::Kind::binary, "+") && same(last->operands[0], first);
  return is_offset ? convert(last->operands[1], int64_type()) : binary(last, "-", first);
}

}  // namespace

Expr Lowering::iterator_call(CXCursor cursor, const std::vector<Expr>& arguments) {
  const std::string name = spelling(cursor);
  const Expr& iterator = arguments.at(0);
  const std::string symbol = name.starts_with("operator") ? name.substr(8) : "";
  if (clang_getCursorReferenced(cursor).kind == CXCursor_Constructor)
    return convert(iterator, type(clang_getCursorType(cursor), cursor));
  if (symbol == "->" || name == "base") return iterator;
  if (symbol == "*") return element(iterator);
  if (symbol == "[]") return element(iterator, arguments.at(1));
  if (symbol == "++" || symbol == "--") return stepped(iterator, symbol.substr(1), arguments.size() == 2);
  if (symbol == "=" || symbol == "+=" || symbol == "-=") {
    emit(assign(iterator, arguments.at(1), line_, symbol.substr(0, symbol.size() - 1)));
    return iterator;
  }
  if (symbol == "-" && arguments.at(1)->type.is_pointer()) return distance_between(arguments[1], iterator);
  if (symbol.empty() || arguments.size() != 2)
    throw Refusal(cursor, fmt::format("it calls {} on an iterator", name));
  return binary(iterator, symbol, arguments[1]);
}

Expr Lowering::applied(CXCursor argument, const std::vector<Expr>& values) {
  if (const std::string symbol = symbol_of(argument); !symbol.empty()) {
    const CXType operand = clang_Type_getTemplateArgumentAsType(plain(clang_getCursorType(argument)), 0);
    const auto as_taken = [&](const Expr& value) {
      return operand.kind == CXType_Void ? value : convert(value, type(operand, argument));
    };
    if (!values.at(0)->type.is_number()) throw Refusal(argument, "it passes an operator on structures");
    const Expr result = binary(as_taken(values[0]), symbol, as_taken(values.at(1)));
    return result->type == bool_type() ? result : as_taken(result);
  }
  CXCursor callable = callable_in(argument);
  if (callable.kind == CXCursor_DeclRefExpr) {
    const CXCursor named = clang_getCursorDefinition(clang_getCursorReferenced(callable));
    if (named.kind == CXCursor_FunctionDecl && !is_from_library(named))
      return user_call(argument, named, values);
    callable = callable_in(clang_Cursor_getVarDeclInitializer(named));
  }
  const std::vector<CXCursor> parts =
      callable.kind == CXCursor_LambdaExpr ? children(callable) : std::vector<CXCursor>{};
  const auto parameter = std::ranges::find(parts, CXCursor_ParmDecl, &CXCursor::kind);
  // A lambda is inlined, so what it has copied must stay as it is.
  if (parameter == parts.end() || clang_CXXMethod_isConst(clang_getCursorSemanticParent(*parameter)) == 0)
    throw Refusal(argument, "only a function of this file, or a lambda that is not mutable, may be passed");
  return user_call(argument, clang_getCursorSemanticParent(*parameter), values);
}

Expr Lowering::algorithm(CXCursor cursor, const std::string& callee, const std::vector<CXCursor>& given) {
  // For each algorithm, the least and the most arguments.
  static const std::map<std::string, std::pair<std::size_t, std::size_t>> arities{
      {"for_each", {3, 3}},      {"transform", {4, 5}},        {"iota", {3, 3}},
      {"reverse", {2, 2}},       {"accumulate", {3, 4}},       {"reduce", {2, 4}},
      {"inner_product", {4, 6}}, {"transform_reduce", {4, 6}}, {"count", {3, 3}},
      {"count_if", {3, 3}},      {"min_element", {2, 3}},      {"max_element", {2, 3}},
      {"partial_sum", {3, 4}},   {"inclusive_scan", {3, 4}},   {"exclusive_scan", {4, 5}},
      {"distance", {2, 2}}};
  const auto arity = arities.find(callee);
  if (arity == arities.end() || given.size() < arity->second.first || given.size() > arity->second.second)
    return nullptr;
  Variables fixed;
  const auto once = [&](const Expr& value, const char* name) {
    Expr kept = variable_of(value) != nullptr || constant_value(value) ? value : temporary(value, name);
    fixed = std::move(fixed) | used(kept);
    return kept;
  };
  const auto pointer = [&](std::size_t at) {
    Expr found = value(given[at]);
    if (!found->type.element)
      throw Refusal(given[at], fmt::format("{} needs pointers or a vector's iterators", callee));
    return found->type.is_array() ? convert(found, pointer_to(*found->type.element)) : found;
  };
  const Expr start = pointer(0);
  Expr length = distance_between(start, pointer(1));
  if (callee == "distance") return length;
  const Expr first = is(start, Node::Kind::cast) ? start : once(start, "first");
  const Expr count = once(length, "count");
  const Expr index = use(program_.declare("index", int64_type()));
  const Expr item = element(first, index);
  const auto other = [&](std::size_t at) { return element(once(pointer(at), "other"), index); };
  const auto for_each_item = [&](const Expr& items, const std::function<void()>& lower) {
    const int line = line_;
    ++loop_depth_;
    const Block body = block_of(lower);
    --loop_depth_;
    if (!(fixed & assigned(body)).empty()) throw Refusal(cursor, "this loop changes its own range");
    emit(counted_loop(variable_of(index), items, body, line));
  };
  const auto combined = [&](std::size_t at, const Expr& a, const char* usual, const Expr& b) {
    if (at < given.size()) return applied(given[at], {a, b});
    if (is_complex(a->type)) return complex_call(cursor, fmt::format("operator{}", usual), {a, b});
    if (!a->type.is_number()) throw Refusal(cursor, fmt::format("{} needs numbers", callee));
    return binary(a, usual, b);
  };
  const auto folded = [&](const Expr& initial, const std::function<Expr(const Expr&)>& next) {
    Expr total = temporary(initial, "total");
    for_each_item(count, [&] { emit(assign(total, next(total))); });
    return total;
  };

  if (callee == "for_each") {
    for_each_item(count, [&] { applied(given[2], {item}); });
    return verbatim("nullptr", {});
  }
  if (callee == "transform") {
    const std::vector<Expr> items = given.size() == 5 ? std::vector{item, other(2)} : std::vector{item};
    const Expr to = other(given.size() - 2);
    for_each_item(count, [&] { emit(assign(to, applied(given.back(), items))); });
    return binary(to->operands[0], "+", count);
  }
  if (callee == "iota") {
    return folded(value(given[2]), [&](const Expr& next) {
      emit(assign(item, next));
      return binary(next, "+", number(1));
    });
  }
  if (callee == "reverse") {
    const Expr mirrored = element(first, binary(binary(count, "-", number(1)), "-", index));
    for_each_item(binary(count, "/", number(2)), [&] {
      const Expr kept = temporary(item, "kept");
      emit(assign(item, mirrored));
      emit(assign(mirrored, kept));
    });
    return verbatim("nullptr", {});
  }
  if (callee == "accumulate" || callee == "reduce") {
    return folded(given.size() > 2 ? value(given[2]) : zero_of(item->type),
                  [&](const Expr& total) { return combined(3, total, "+", item); });
  }
  if (callee == "transform_reduce" && given.size() == 5) {
    return folded(value(given[2]),
                  [&](const Expr& total) { return combined(3, total, "+", applied(given[4], {item})); });
  }
  if (callee == "inner_product" || callee == "transform_reduce") {
    const Expr second = other(2);
    return folded(value(given[3]),
                  [&](const Expr& total) { return combined(4, total, "+", combined(5, item, "*", second)); });
  }
  if (callee.starts_with("count")) {
    const Expr wanted = callee == "count" ? temporary(value(given[2]), "wanted") : nullptr;
    return folded(number(0, int64_type()), [&](const Expr& total) {
      return binary(
          total, "+",
          convert(wanted ? combined(3, item, "==", wanted) : applied(given[2], {item}), bool_type()));
    });
  }
  if (callee.ends_with("_element")) {
    const Expr best = temporary(number(0, int64_type()), "best");
    const Expr incumbent = element(first, best);
    for_each_item(count, [&] {
      const Expr beats =
          callee == "max_element" ? combined(2, incumbent, "<", item) : combined(2, item, "<", incumbent);
      emit(branch(beats, {assign(best, index, line_)}));
    });
    return binary(first, "+", best);
  }
  const Expr to = other(2);
  const bool is_exclusive = callee == "exclusive_scan";
  if (given.size() == arity->second.second && symbol_of(given.back()) != "+")
    throw Refusal(cursor, fmt::format("{} may only add", callee));
  folded(is_exclusive ? value(given[3]) : zero_of(item->type), [&](const Expr& total) {
    const Expr term = temporary(item, "term");
    Expr next = convert(combined(arity->second.second - 1, total, "+", term), total->type);
    emit(assign(to, is_exclusive ? total : next));
    return next;
  });
  return binary(to->operands[0], "+", count);
}

}  // namespace perceptile::translate::compiler
