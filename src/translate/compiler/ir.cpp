#include "translate/compiler/ir.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <utility>

namespace perceptile::translate::compiler {
namespace {

bool fits(int64_t value, const Type& type) {
  if (type.kind == Type::Kind::boolean) return value == 0 || value == 1;
  if (type.bytes == 8) return type.is_signed || value >= 0;
  const int64_t range = int64_t{1} << (8 * type.bytes);
  return type.is_signed ? -range / 2 <= value && value < range / 2 : 0 <= value && value < range;
}

bool is_comparison(const std::string& operation) {
  return operation == "<" || operation == "<=" || operation == ">" || operation == ">=" ||
         operation == "==" || operation == "!=";
}

/// Constant folding for two integers of one type. Null if nothing simplifies.
Expr folded(const Expr& left, const std::string& operation, const Expr& right) {
  const std::optional<int64_t> a = constant_value(left);
  const std::optional<int64_t> b = constant_value(right);
  const bool adds = operation == "+" || operation == "-";
  if ((adds && b == 0) || ((operation == "*" || operation == "/") && b == 1)) return left;
  if ((operation == "+" && a == 0) || (operation == "*" && a == 1)) return right;
  if (!b || !fits(*b, int_type())) return nullptr;
  if (a && fits(*a, int_type())) {
    std::optional<int64_t> result;
    if (adds) result = operation == "+" ? *a + *b : *a - *b;
    if (operation == "*") result = *a * *b;
    if (operation == "/" && *b != 0) result = *a / *b;
    return result && fits(*result, left->type) ? number(*result, left->type) : nullptr;
  }
  const bool continues = is(left, Node::Kind::binary, "+") || is(left, Node::Kind::binary, "-");
  const std::optional<int64_t> earlier = adds && continues ? constant_value(left->operands[1]) : std::nullopt;
  if (!earlier || !fits(*earlier, int_type())) return nullptr;
  const int64_t total = (left->text == "+" ? *earlier : -*earlier) + (operation == "+" ? *b : -*b);
  if (!fits(std::abs(total), int_type())) return nullptr;
  return binary(left->operands[0], total < 0 ? "-" : "+", number(std::abs(total)));
}

}  // namespace

Type bool_type() { return {Type::Kind::boolean, "bool", 1}; }
Type int_type() { return {.kind = Type::Kind::integer, .name = "int", .bytes = 4, .is_signed = true}; }
Type int64_type() { return {.kind = Type::Kind::integer, .name = "int64_t", .bytes = 8, .is_signed = true}; }
Type size_type() { return {.kind = Type::Kind::integer, .name = "size_t", .bytes = 8}; }
Type float_type() { return {.kind = Type::Kind::real, .name = "float", .bytes = 4, .is_signed = true}; }
Type double_type() { return {.kind = Type::Kind::real, .name = "double", .bytes = 8, .is_signed = true}; }

Type support_type(std::string name) { return {Type::Kind::record, std::move(name)}; }

Type pointer_to(const Type& element, bool is_const) {
  return {.kind = Type::Kind::pointer,
          .name = (is_const ? "const " : "") + element.name + "*",
          .bytes = 8,
          .element = std::make_shared<Type>(element)};
}

Type common_type(const Type& a, const Type& b) {
  const auto rank = [](const Type& type) { return std::tuple(type.is_real(), type.bytes, !type.is_signed); };
  const Type& higher = rank(a) < rank(b) ? b : a;
  return higher.bytes < 4 ? int_type() : higher;
}

bool may_alias(const Type& a, const Type& b) {
  return !a.is_number() || !b.is_number() || a.bytes == 1 || b.bytes == 1 ||
         (a.kind == b.kind && a.bytes == b.bytes);
}

bool can_represent(const Type& to, const Type& from) {
  if (!to.is_number() || !from.is_number()) return false;
  if (to.kind == Type::Kind::boolean) return from == to;
  if (from.is_real()) return to.is_real() && to.bytes >= from.bytes;
  if (to.is_real()) return to.bytes > from.bytes;
  return to.is_signed == from.is_signed ? to.bytes >= from.bytes : to.is_signed && to.bytes > from.bytes;
}

Var Program::declare(std::string name, Type type, Variable::Storage storage, Expr initial) {
  const int id = static_cast<int>(variables.size());
  return &variables.emplace_back(Variable{.id = id,
                                          .name = std::move(name),
                                          .type = std::move(type),
                                          .storage = storage,
                                          .initial = std::move(initial)});
}

Expr make(Node node) { return std::make_shared<const Node>(std::move(node)); }

Expr number(int64_t value, const Type& type) {
  if (type.kind == Type::Kind::boolean)
    return make(
        {.kind = Node::Kind::number, .type = type, .text = value != 0 ? "true" : "false", .value = value});
  if (type.is_real()) return real_number(static_cast<double>(value), type);
  if (!(type == int_type()) && fits(value, int_type()))
    return make({.kind = Node::Kind::cast, .type = type, .operands = {number(value)}});
  std::string text =
      type.is_signed ? std::to_string(value) : std::to_string(static_cast<std::uint64_t>(value)) + "u";
  if (type.bytes == 8 && !type.is_signed) text += "l";
  if (value == std::numeric_limits<int>::min() && type.bytes == 4) text = "INT_MIN";
  if (value == std::numeric_limits<int64_t>::min() && type.is_signed) text = "INT64_MIN";
  return make({.kind = Node::Kind::number, .type = type, .text = text, .value = value});
}

Expr zero_of(const Type& type) { return type.is_number() ? number(0, type) : aggregate(type, {}); }

Expr real_number(double value, const Type& type) {
  if (!std::isfinite(value)) {
    const char* name = std::isnan(value) ? "NAN" : value > 0 ? "INFINITY" : "-INFINITY";
    const Expr single = make({Node::Kind::number, float_type(), name});
    return type.bytes == 4 ? single : make({.kind = Node::Kind::cast, .type = type, .operands = {single}});
  }
  std::array<char, 32> digits{};
  char* const end = type.bytes == 4
                        ? std::to_chars(digits.begin(), digits.end(), static_cast<float>(value)).ptr
                        : std::to_chars(digits.begin(), digits.end(), value).ptr;
  std::string text(digits.data(), end);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return make({Node::Kind::number, type, type.bytes == 4 ? text + "f" : text});
}

Expr verbatim(std::string text, const Type& type) {
  return make({.kind = Node::Kind::call, .type = type, .text = std::move(text), .value = 1});
}

Expr use(Var variable) {
  return make({.kind = Node::Kind::variable, .type = variable->type, .variable = variable});
}

Expr convert(const Expr& value, const Type& type) {
  if (value->type == type) return value;
  Expr inner = uncast(value);
  if (inner->type == type) return inner;
  if (is(inner, Node::Kind::number) && inner->type == int_type() && type.is_real())
    return number(inner->value, type);
  return make({.kind = Node::Kind::cast, .type = type, .operands = {value->text.empty() ? inner : value}});
}

Expr binary(const Expr& left, const std::string& operation, const Expr& right) {
  const auto node = [&](const Type& type, const Expr& a, const Expr& b) {
    return make({.kind = Node::Kind::binary, .type = type, .text = operation, .operands = {a, b}});
  };
  if (operation == "&&" || operation == "||") return node(bool_type(), left, right);
  if (left->type.is_pointer() && right->type.is_pointer())
    return node(operation == "-" ? int64_type() : bool_type(), left, right);
  if (right->type.is_pointer()) return binary(right, operation, left);
  if (left->type.is_pointer()) return constant_value(right) == 0 ? left : node(left->type, left, right);
  if (operation == "<<" || operation == ">>") {
    const Type promoted = common_type(left->type, int_type());
    return node(promoted, convert(left, promoted), right);
  }
  const Type type = common_type(left->type, right->type);
  const Expr a = convert(left, type);
  const Expr b = convert(right, type);
  if (is_comparison(operation)) return node(bool_type(), a, b);
  const Expr simpler = type.is_integral() ? folded(a, operation, b) : nullptr;
  return simpler ? simpler : node(type, a, b);
}

Expr negation(const Expr& condition) {
  const Expr inner = uncast(condition);
  if (is(inner, Node::Kind::unary, "!")) return convert(inner->operands[0], bool_type());
  if (is(inner, Node::Kind::binary)) {
    const Expr& left = inner->operands[0];
    const Expr& right = inner->operands[1];
    if (inner->text == "||") return binary(negation(left), "&&", negation(right));
    // With NaN, neither an order nor its opposite holds.
    for (const auto& [one, other] : {std::pair("==", "!="), std::pair("<", ">="), std::pair(">", "<=")}) {
      if (inner->text == one || inner->text == other)
        return binary(left, inner->text == one ? other : one, right);
      if (left->type.is_real()) break;
    }
  }
  return make({.kind = Node::Kind::unary, .type = bool_type(), .text = "!", .operands = {inner}});
}

Expr ternary(const Expr& condition, const Expr& yes, const Expr& no) {
  return make(
      {.kind = Node::Kind::ternary, .type = yes->type, .operands = {condition, yes, convert(no, yes->type)}});
}

Expr call(std::string name, const Type& type, std::vector<Expr> arguments) {
  return make(
      {.kind = Node::Kind::call, .type = type, .text = std::move(name), .operands = std::move(arguments)});
}

Expr extreme(const std::string& name, const Expr& a, const Expr& b) {
  const Type type = a->type == b->type ? a->type : common_type(a->type, b->type);
  return call(name, type, {convert(a, type), convert(b, type)});
}

Expr element(const Expr& base, const Expr& index) {
  if (is(base, Node::Kind::address) && (!index || constant_value(index) == 0)) return base->operands[0];
  if (is(base, Node::Kind::cast) && base->operands[0]->type.element &&
      *base->operands[0]->type.element == *base->type.element &&
      (base->operands[0]->type.is_array() || base->type.name.starts_with("const ")))
    return element(base->operands[0], index);
  if (!index && is(base, Node::Kind::binary, "+")) return element(base->operands[0], base->operands[1]);
  return make({.kind = Node::Kind::element,
               .type = *base->type.element,
               .text = index ? "" : "*",
               .operands = {base, index ? index : number(0)}});
}

Expr aggregate(const Type& type, std::vector<Expr> members) {
  return make({.kind = Node::Kind::list, .type = type, .operands = std::move(members)});
}

Expr address_of(const Expr& place) {
  return make({.kind = Node::Kind::address, .type = pointer_to(place->type), .operands = {place}});
}

Expr heap_array(const Type& element_type, const Expr& length) {
  return call("heap.allocate<" + element_type.name + ">", pointer_to(element_type), {length});
}

bool is_heap_array(const Expr& expression) {
  return is(expression, Node::Kind::call) && expression->text.starts_with("heap.allocate<");
}

Statement assign(const Expr& target, const Expr& value, int line, std::string operation) {
  const Expr converted = operation.empty() ? convert(value, target->type) : value;
  return {.kind = Statement::Kind::assign,
          .line = line,
          .target = target,
          .operation = std::move(operation),
          .value = converted};
}

Statement evaluate(const Expr& effect) { return {.kind = Statement::Kind::evaluate, .value = effect}; }

Statement branch(const Expr& condition, Block yes, Block no, int line) {
  if (yes.empty() && !no.empty()) return branch(negation(condition), std::move(no), {}, line);
  return {.kind = Statement::Kind::branch,
          .line = line,
          .value = condition,
          .body = std::move(yes),
          .other = std::move(no)};
}

Statement counted_loop(Var counter, const Expr& count, Block body, int line) {
  return {.kind = Statement::Kind::loop,
          .line = line,
          .value = binary(use(counter), "<", count),
          .body = std::move(body),
          .bounds = LoopBounds{.counter = counter,
                               .start = number(0, counter->type),
                               .limit = count,
                               .step = number(1),
                               .down = false}};
}

Statement callback_loop(std::string distributor, Var counter, const Expr& count, Block body) {
  Statement loop = counted_loop(counter, count, std::move(body), 0);
  loop.distribution = Distribution::callback;
  loop.operation = std::move(distributor);
  return loop;
}

Statement closure(std::string name, std::vector<Var> parameters, Block body) {
  // To the data-flow analysis it is a loop, in each iteration of which the parameters start afresh.
  for (const Var parameter : parameters)
    body.insert(body.begin(), {.kind = Statement::Kind::undefine, .target = use(parameter)});
  return {.kind = Statement::Kind::loop,
          .operation = std::move(name),
          .body = std::move(body),
          .distribution = Distribution::closure,
          .parameters = std::move(parameters)};
}

Statement return_of(const Expr& value) { return {.kind = Statement::Kind::jump_return, .value = value}; }

void append(Block& block, const Block& more) { block.insert(block.end(), more.begin(), more.end()); }

std::optional<int64_t> constant_value(const Expr& expression) {
  if (!expression->type.is_integral()) return std::nullopt;
  if (is(expression, Node::Kind::number) && fits(expression->value, expression->type))
    return expression->value;
  if (const Var named = variable_of(expression); named != nullptr && named->initial)
    return constant_value(named->initial);
  if (!is(expression, Node::Kind::cast)) return std::nullopt;
  const std::optional<int64_t> value = constant_value(expression->operands[0]);
  return value && fits(*value, expression->type) ? value : std::nullopt;
}

bool same(const Expr& a, const Expr& b) {
  const bool text_matters = a->kind != Node::Kind::cast && a->kind != Node::Kind::element;
  return a == b || (a->kind == b->kind && a->type == b->type && (!text_matters || a->text == b->text) &&
                    a->variable == b->variable && a->function == b->function &&
                    std::ranges::equal(a->operands, b->operands, same));
}

bool is(const Expr& expression, Node::Kind kind, std::string_view text) {
  return expression->kind == kind && (text.empty() || expression->text == text);
}

bool short_circuits(const Expr& expression) {
  return is(expression, Node::Kind::ternary) || is(expression, Node::Kind::binary, "&&") ||
         is(expression, Node::Kind::binary, "||");
}

Var variable_of(const Expr& expression) { return expression->variable; }

Expr uncast(const Expr& expression) {
  const bool is_idle =
      is(expression, Node::Kind::cast) && can_represent(expression->type, expression->operands[0]->type);
  return is_idle ? uncast(expression->operands[0]) : expression;
}

Expr assigned_value(const Statement& assignment) {
  if (assignment.operation.empty()) return assignment.value;
  return convert(binary(assignment.target, assignment.operation, assignment.value), assignment.target->type);
}

bool any_node(const Expr& expression, const std::function<bool(const Expr&)>& test) {
  if (test(expression)) return true;
  for (const Expr& operand : expression->operands) {
    if (any_node(operand, test)) return true;
  }
  return false;
}

void for_each_statement(const Block& block, const std::function<void(const Statement&)>& visit) {
  for (const Statement& statement : block) {
    visit(statement);
    for_each_statement(statement.body, visit);
    for_each_statement(statement.other, visit);
  }
}

std::vector<Expr> expressions_of(const Statement& statement) {
  std::vector<Expr> found;
  if (statement.target) found.push_back(statement.target);
  if (statement.value) found.push_back(statement.value);
  if (const auto& bounds = statement.bounds)
    found.insert(found.end(), {bounds->start, bounds->limit, bounds->step});
  return found;
}

bool any_node(const Block& block, const std::function<bool(const Expr&)>& test) {
  bool found = false;
  for_each_statement(block, [&](const Statement& statement) {
    for (const Expr& expression : expressions_of(statement)) found = found || any_node(expression, test);
  });
  return found;
}

Expr rewrite(const Expr& expression, const Rule& rule) {
  if (Expr replacement = rule(expression)) return replacement;
  Node copy = *expression;
  for (Expr& operand : copy.operands) operand = rewrite(operand, rule);
  if (copy.operands == expression->operands) return expression;
  if (copy.kind == Node::Kind::element)
    return element(copy.operands[0], copy.text.empty() ? copy.operands[1] : nullptr);
  if (copy.kind == Node::Kind::binary) return binary(copy.operands[0], copy.text, copy.operands[1]);
  return make(std::move(copy));
}

void rewrite(Block& block, const Rule& rule) {
  for (Statement& statement : block) {
    if (statement.target) statement.target = rewrite(statement.target, rule);
    if (statement.value) statement.value = rewrite(statement.value, rule);
    if (auto& bounds = statement.bounds) {
      bounds = {.counter = variable_of(rewrite(use(bounds->counter), rule)),
                .start = rewrite(bounds->start, rule),
                .limit = rewrite(bounds->limit, rule),
                .step = rewrite(bounds->step, rule),
                .down = bounds->down};
    }
    rewrite(statement.body, rule);
    rewrite(statement.other, rule);
  }
}

Rule replacing(const Expr& old, const Expr& replacement) {
  return [=](const Expr& node) { return same(node, old) ? replacement : nullptr; };
}

}  // namespace perceptile::translate::compiler
