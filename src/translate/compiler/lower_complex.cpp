// Complex numbers of C and C++ become structures of two reals, with the textbook formulas for their
// arithmetic.
#include <fmt/format.h>

#include <algorithm>

#include "translate/compiler/lowering.hpp"

namespace perceptile::translate::compiler {
namespace {

Type part_type(const Type& type) {
  return !is_complex(type) ? type : type.bytes == 8 ? float_type() : double_type();
}

Expr negative(const Expr& value) {
  return make({.kind = Node::Kind::unary, .type = value->type, .text = "-", .operands = {value}});
}

Expr math(const std::string& name, std::vector<Expr> arguments) {
  const Type type = arguments[0]->type;
  return call(name + (type.bytes == 4 ? "f" : ""), type, std::move(arguments));
}

Expr products(const Expr& a, const Expr& b, const char* sign, const Expr& c, const Expr& d) {
  return binary(binary(a, "*", b), sign, binary(c, "*", d));
}

Expr complex_of(const Type& type, const Expr& re, const Expr& im) {
  return aggregate(type, {convert(re, part_type(type)), convert(im, part_type(type))});
}

}  // namespace

bool is_complex(const Type& type) { return type.name == "complex_float" || type.name == "complex_double"; }

Type Lowering::complex_type(CXType part, CXCursor at) {
  const Type real = type(part, at);
  if (!real.is_real()) throw Refusal(at, "a complex number's parts must be float or double");
  const Record record{"complex_" + real.name, {{"re", real}, {"im", real}}};
  if (std::ranges::count(program_.records, record.name, &Record::name) == 0)
    program_.records.push_back(record);
  return {.kind = Type::Kind::record, .name = record.name, .bytes = 2 * real.bytes, .length = 2};
}

std::pair<Expr, Expr> Lowering::complex_parts(const Expr& value) {
  const auto cheap = [&](const Expr& part, const char* name) {
    return uncast(part)->operands.empty() ? part : temporary(part, name);
  };
  if (!is_complex(value->type)) return {cheap(value, "re"), number(0, value->type)};
  if (is(value, Node::Kind::list) && value->operands.size() == 2) {
    const Expr re = cheap(value->operands[0], "re");
    return {re, cheap(value->operands[1], "im")};
  }
  const Expr whole = variable_of(value) != nullptr ? value : temporary(value, "z");
  const auto field = [&](const char* name) {
    return make(
        {.kind = Node::Kind::field, .type = part_type(value->type), .text = name, .operands = {whole}});
  };
  return {field("re"), field("im")};
}

Expr Lowering::to_complex(const Expr& value, const Type& type) {
  if (value->type == type) return value;
  const auto [re, im] = complex_parts(value);
  return complex_of(type, re, im);
}

Expr Lowering::complex_binary(CXCursor cursor, const Expr& left, const std::string& symbol, const Expr& right,
                              const Type& type) {
  const auto [a, b] = complex_parts(left);
  const auto [c, d] = complex_parts(right);
  if (symbol == "+" || symbol == "-") return complex_of(type, binary(a, symbol, c), binary(b, symbol, d));
  if (symbol != "*" && symbol != "/")
    throw Refusal(cursor, fmt::format("{} is not supported for complex numbers", symbol));
  if (!is_complex(right->type)) return complex_of(type, binary(a, symbol, c), binary(b, symbol, c));
  if (symbol == "*" && !is_complex(left->type)) return complex_of(type, binary(a, "*", c), binary(a, "*", d));
  if (symbol == "*") return complex_of(type, products(a, c, "-", b, d), products(a, d, "+", b, c));
  // Scaled, so that no square overflows.
  const Expr size = temporary(math("hypot", {c, d}), "size");
  const Expr x = temporary(binary(c, "/", size), "re");
  const Expr y = temporary(binary(d, "/", size), "im");
  return complex_of(type, binary(products(a, x, "+", b, y), "/", size),
                    binary(products(b, x, "-", a, y), "/", size));
}

Expr Lowering::complex_call(CXCursor cursor, std::string name, const std::vector<Expr>& arguments) {
  const Type result = type(clang_getCursorType(cursor), cursor);
  if (name == "complex" && arguments.size() == 2 && !is_complex(arguments[0]->type))
    return complex_of(result, arguments[0], arguments[1]);
  if (name == "complex") return to_complex(arguments.empty() ? number(0) : arguments[0], result);
  if (name.starts_with("operator") && arguments.size() == 2 && is_complex(result)) {
    const std::string symbol = name.substr(8, 1);
    Expr value = symbol == "=" ? to_complex(arguments[1], result)
                               : complex_binary(cursor, arguments[0], symbol, arguments[1], result);
    if (!name.ends_with('=')) return value;
    emit(assign(arguments[0], value));
    return arguments[0];
  }
  const auto polar = [&](const Expr& size, const Expr& angle) {
    return complex_of(result, binary(size, "*", math("cos", {angle})),
                      binary(size, "*", math("sin", {angle})));
  };
  if (name == "polar" && arguments.size() == 2) return polar(arguments[0], temporary(arguments[1], "angle"));
  const Refusal unknown(cursor, fmt::format("it calls {} on a complex number", name));
  if (arguments.size() != 1) throw Refusal(unknown);
  // C spells these creal, crealf and so on.
  if (name.ends_with('f')) name.pop_back();
  if (name.starts_with('c') && name != "conj") name.erase(0, 1);
  const auto [re, im] = complex_parts(arguments[0]);
  if (name == "real" || name == "imag") return name == "real" ? re : im;
  if (name == "conj") return complex_of(result, re, negative(im));
  if (name == "operator-") return complex_of(result, negative(re), negative(im));
  if (name == "norm") return products(re, re, "+", im, im);
  if (name == "abs") return math("hypot", {re, im});
  if (name == "arg") return math("atan2", {im, re});
  if (name == "exp") return polar(temporary(math("exp", {re}), "size"), im);
  throw Refusal(unknown);
}

}  // namespace perceptile::translate::compiler
