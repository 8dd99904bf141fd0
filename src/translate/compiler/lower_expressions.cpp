#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "translate/compiler/flow.hpp"
#include "translate/compiler/lowering.hpp"
#include "translate/compiler/support.hpp"
#include "translate/compiler/updates.hpp"

namespace perceptile::translate::compiler {
namespace {

constexpr int max_expression_depth = 400;

/// Whether this is what `assert` expands to.
bool is_assertion(CXCursor cursor) {
  bool fails = false;
  for_each_below(cursor, [&](CXCursor part) { fails = fails || spelling(part) == "__assert_fail"; });
  return fails && cursor.kind == CXCursor_ParenExpr;
}

CXType below(CXType type) {
  return type.kind == CXType_Pointer ? clang_getPointeeType(type) : clang_getArrayElementType(type);
}

/// A `void*` parameter is lowered to a typed pointer, which would move by elements rather than bytes.
void refuse_pointer_to_void(CXCursor cursor) {
  if (below(plain(clang_getCursorType(cursor))).kind == CXType_Void)
    throw Refusal(cursor, "arithmetic on a pointer to void is not supported");
}

/// A pointer to arrays is flattened by the lowering, so only subscripts may move it.
void refuse_pointer_to_rows(CXCursor cursor) {
  if (clang_getArrayElementType(below(plain(clang_getCursorType(cursor)))).kind != CXType_Invalid)
    throw Refusal(cursor, "arithmetic on a pointer to arrays is not supported");
}

Expr row_of(const Expr& rows, const Expr& number) {
  return binary(rows->operands[0], "+", binary(convert(number, int64_type()), "*", rows->operands[1]));
}

/// Lowers `condition ? yes : no`, as a minimum or maximum where it is exactly that.
Expr chosen(const Expr& condition, const Expr& yes, const Expr& no) {
  const std::string name = yes->type.is_number() ? extreme_chosen(condition, yes, no) : "";
  const bool is_exact = !name.empty() && (yes->type.is_integral() || uncast(condition)->text.size() == 1);
  return is_exact ? extreme(name, no, yes) : ternary(condition, yes, no);
}

}  // namespace

std::vector<CXCursor> operands_of(CXCursor cursor) {
  std::vector<CXCursor> found = children(cursor);
  std::erase_if(found, [](CXCursor child) { return clang_isExpression(child.kind) == 0; });
  return found;
}

CXCursor unwrapped(CXCursor cursor) {
  const bool wraps = cursor.kind == CXCursor_ParenExpr || cursor.kind == CXCursor_UnexposedExpr;
  return wraps && operands_of(cursor).size() == 1 ? unwrapped(operands_of(cursor)[0]) : cursor;
}

bool is_lambda(CXType type) {
  return spelling(clang_getCanonicalType(type)).find("(lambda at ") != std::string::npos;
}

Expr pointer_at(const Expr& place) {
  const bool is_in_memory = is(place, Node::Kind::element) && place->operands[0]->type.is_pointer();
  return is_in_memory ? binary(place->operands[0], "+", place->operands[1]) : address_of(place);
}

Expr Lowering::value(CXCursor cursor) {
  if (++nesting_ > max_expression_depth) throw Refusal(cursor, "the expression is nested too deeply");
  const Expr lowered = [&]() -> Expr {
    switch (cursor.kind) {
        // clang-format off
      case CXCursor_IntegerLiteral:
      case CXCursor_FloatingLiteral:
      case CXCursor_CharacterLiteral:
      case CXCursor_CXXBoolLiteralExpr:
      case CXCursor_UnaryExpr: return literal(cursor);
      case CXCursor_ImaginaryLiteral: return imaginary(cursor);
      case CXCursor_StringLiteral: return characters(cursor);
      case CXCursor_CXXThisExpr: return pointer_at(this_);
      case CXCursor_GNUNullExpr:
      case CXCursor_CXXNullPtrLiteralExpr: return number(0);
      case CXCursor_DeclRefExpr: return name(cursor);
      case CXCursor_ParenExpr: return value(operands_of(cursor)[0]);
      case CXCursor_UnexposedExpr:
      case CXCursor_CompoundLiteralExpr: return conversion(cursor, false);
      case CXCursor_CStyleCastExpr:
      case CXCursor_CXXStaticCastExpr:
      case CXCursor_CXXConstCastExpr:
      case CXCursor_CXXReinterpretCastExpr:
      case CXCursor_CXXFunctionalCastExpr: return conversion(cursor, true);
      case CXCursor_ArraySubscriptExpr: return subscript(cursor);
      case CXCursor_MemberRefExpr: return member(cursor);
      case CXCursor_UnaryOperator: return unary(cursor, true);
      case CXCursor_BinaryOperator:
      case CXCursor_CompoundAssignOperator: return operation(cursor, true);
      case CXCursor_ConditionalOperator: return conditional(cursor);
      case CXCursor_InitListExpr: return list(cursor);
      case CXCursor_CallExpr: return invocation(cursor);
      case CXCursor_CXXNewExpr: return new_array(cursor);
      case CXCursor_CXXDeleteExpr: return verbatim("nullptr", {});
      // clang-format on
      default:
        throw Refusal(cursor, fmt::format("this expression ({}) is not supported",
                                          take(clang_getCursorKindSpelling(cursor.kind))));
    }
  }();
  --nesting_;
  return lowered;
}

Expr Lowering::full_expression(CXCursor cursor) {
  Expr lowered = value(cursor);
  if (!pending_.empty()) lowered = temporary(lowered, "value");
  flush();
  return lowered;
}

void Lowering::effect(CXCursor cursor) {
  if (is_assertion(cursor)) return;
  const CXCursor inner = unwrapped(cursor);
  if (inner.kind == CXCursor_UnaryOperator) {
    unary(inner, false);
  } else if (inner.kind == CXCursor_BinaryOperator || inner.kind == CXCursor_CompoundAssignOperator) {
    operation(inner, false);
  } else if (inner.kind == CXCursor_ConditionalOperator) {
    const std::vector<CXCursor> parts = operands_of(inner);
    const Expr condition = full_expression(parts[0]);
    Block yes = block_of(parts[1]);
    emit(branch(condition, std::move(yes), block_of(parts[2])));
  } else if (!omits_call(inner)) {
    value(inner);
  }
  flush();
}

Expr Lowering::temporary(const Expr& expression, const std::string& name) {
  const Expr copy = use(program_.declare(name, expression->type));
  emit(assign(copy, expression));
  return copy;
}

Expr Lowering::literal(CXCursor cursor) {
  const Type lowered_type = type(clang_getCursorType(cursor), cursor);
  const std::unique_ptr<void, void (*)(CXEvalResult)> result(clang_Cursor_Evaluate(cursor),
                                                             clang_EvalResult_dispose);
  const CXEvalResultKind kind = result ? clang_EvalResult_getKind(result.get()) : CXEval_UnExposed;
  if (kind == CXEval_Int && lowered_type.is_integral())
    return number(clang_EvalResult_getAsLongLong(result.get()), lowered_type);
  if (kind == CXEval_Float && lowered_type.is_real())
    return real_number(clang_EvalResult_getAsDouble(result.get()), lowered_type);
  throw Refusal(cursor, "this expression must be a constant");
}

Expr Lowering::imaginary(CXCursor cursor) {
  const Expr size = literal(operands_of(cursor).at(0));
  return aggregate(type(clang_getCursorType(cursor), cursor), {number(0, size->type), size});
}

/// libclang gives the text in quotes, with C's simple escapes and otherwise three octal digits.
Expr Lowering::characters(CXCursor cursor) {
  const Type array = type(clang_getCursorType(cursor), cursor);
  const std::string text = spelling(cursor);
  if (!text.starts_with('"')) throw Refusal(cursor, "only plain strings are supported");
  std::vector<Expr> items;
  for (std::size_t at = 1; at + 1 < text.size(); ++at) {
    const bool is_escape = text[at] == '\\';
    char character = text[at += is_escape ? 1 : 0];
    if (const std::size_t simple = std::string_view("abfnrtv").find(character);
        is_escape && simple != std::string::npos) {
      character = "\a\b\f\n\r\t\v"[simple];
    } else if (is_escape && character >= '0' && character <= '3') {
      character = static_cast<char>(std::stoi(text.substr(at, 3), nullptr, 8));
      at += 2;
    }
    items.push_back(
        convert(number(array.element->is_signed ? character : static_cast<unsigned char>(character)),
                *array.element));
  }
  return use(program_.declare("characters", array, Variable::Storage::table, aggregate(array, items)));
}

const Lowering::Binding* Lowering::binding(CXCursor declaration) const {
  for (auto bound = bindings_.rbegin(); bound != bindings_.rend(); ++bound) {
    if (clang_equalCursors(bound->declaration, declaration) != 0) return &*bound;
  }
  return nullptr;
}

Expr Lowering::name(CXCursor cursor) {
  const CXCursor declaration = clang_getCursorReferenced(cursor);
  if (const Binding* bound = binding(declaration)) return bound->place;
  std::string written = spelling(declaration);
  const bool is_enumerator = declaration.kind == CXCursor_EnumConstantDecl;
  if (!is_enumerator && declaration.kind != CXCursor_VarDecl)
    throw Refusal(cursor, written + " is not a variable");
  const CXCursor initialiser = is_enumerator ? cursor : clang_Cursor_getVarDeclInitializer(declaration);
  const bool is_const =
      clang_isConstQualifiedType(clang_getCanonicalType(clang_getCursorType(declaration))) != 0;
  const Type lowered_type = type(clang_getCursorType(cursor), cursor);
  if (!is_enumerator && (!is_const || lowered_type.is_pointer() || clang_Cursor_isNull(initialiser) != 0))
    throw Refusal(cursor, written + " is a global or static variable, and not a constant");
  const CXCursor scope = clang_getCursorSemanticParent(declaration);
  if (is_enumerator && clang_EnumDecl_isScoped(scope) != 0) written = spelling(scope) + "_" + written;
  if (const CXCursor text = unwrapped(initialiser); text.kind == CXCursor_StringLiteral)
    return bindings_.emplace_back(Binding{declaration, characters(text)}).place;
  const Var named =
      lowered_type.is_number()
          ? program_.declare(written, lowered_type, Variable::Storage::constant,
                             convert(literal(initialiser), lowered_type))
          : program_.declare(written, lowered_type, Variable::Storage::table, value(initialiser));
  return bindings_.emplace_back(Binding{declaration, use(named)}).place;
}

Expr Lowering::conversion(CXCursor cursor, bool is_written) {
  const std::vector<CXCursor> parts = operands_of(cursor);
  // A default argument, or T().
  if (parts.empty()) return literal(cursor);
  // C++20 makes `a != b` of `!(a == b)`, and `a < b` of `(a <=> b) < 0`.
  if (parts.size() == 2 && std::ranges::all_of(parts, is_iterator, clang_getCursorType)) {
    const std::size_t at = tokens_of(parts[0]).size();
    const Expr left = value(parts[0]);
    return binary(left, tokens_of(cursor).at(at), value(parts[1]));
  }
  if (parts.size() > 1) throw Refusal(cursor, "this expression is not supported");
  if (Expr block = typed_allocation(unwrapped(parts[0]), plain(clang_getCursorType(cursor)))) return block;
  Expr from = value(parts[0]);
  const CXType given = plain(clang_getCursorType(cursor));
  if (is_compound(from)) return is_written ? throw Refusal(cursor, "it casts what holds pointers") : from;
  if (complex_part(given)) return to_complex(from, type(given, cursor));
  if (is_complex(from->type) && given.kind != CXType_Void) {
    if (given.kind == CXType_Bool) throw Refusal(cursor, "it tests a complex number");
    from = complex_parts(from).first;
  }
  // libclang gives a parameter's type as it was written, and a pointer to rows is flat here.
  const auto has_elements = [](CXType candidate) {
    return clang_getArrayElementType(candidate).kind != CXType_Invalid;
  };
  if (has_elements(given) || has_elements(clang_getPointeeType(given))) {
    if (is_written && from->type.is_pointer()) throw Refusal(cursor, "only a parameter may point to arrays");
    return from;
  }
  if (given.kind == CXType_Void) return from;
  const Type to = type(given, cursor);
  if (to.is_pointer() && (constant_value(from) == 0 || is(from, Node::Kind::call, "nullptr")))
    return verbatim("nullptr", to);
  const bool involves_pointer =
      to.is_pointer() || (from->type.is_pointer() && to.kind != Type::Kind::boolean);
  if (involves_pointer && (!to.is_pointer() || !from->type.element))
    throw Refusal(cursor, "it converts between a pointer and a number");
  Expr converted = convert(typed_pointer(from), to);
  if (!is_written || converted == from || !is(converted, Node::Kind::cast)) return converted;
  return make({.kind = Node::Kind::cast, .type = to, .text = "written", .operands = converted->operands});
}

Expr Lowering::subscript(CXCursor cursor) {
  std::vector<CXCursor> indices;
  CXCursor base = cursor;
  for (; base.kind == CXCursor_ArraySubscriptExpr; base = unwrapped(operands_of(base)[0]))
    indices.insert(indices.begin(), operands_of(base)[1]);
  const Binding* bound =
      base.kind == CXCursor_DeclRefExpr ? binding(clang_getCursorReferenced(base)) : nullptr;
  if (bound == nullptr || bound->row_lengths.empty()) {
    const Expr left = value(operands_of(cursor)[0]);
    if (left->type.is_pointer()) refuse_pointer_to_rows(operands_of(cursor)[0]);
    const Expr right = value(operands_of(cursor)[1]);
    if (is(left, Node::Kind::list, "rows")) return row_of(left, right);
    if (!left->type.element && !right->type.element) throw Refusal(cursor, "this subscript is not supported");
    return left->type.element ? element(left, right) : element(right, left);
  }
  const auto [declaration, pointer, lengths] = *bound;
  Expr index = value(indices[0]);
  for (std::size_t at = 0; at < lengths.size(); ++at) {
    index = binary(convert(index, int64_type()), "*", lengths[at]);
    if (at + 1 < indices.size()) index = binary(index, "+", value(indices[at + 1]));
  }
  return indices.size() > lengths.size() ? element(pointer, index) : binary(pointer, "+", index);
}

Expr Lowering::member(CXCursor cursor) {
  const std::vector<CXCursor> parts = operands_of(cursor);
  const CXCursor field = clang_getCursorReferenced(cursor);
  if ((parts.empty() && !this_) || field.kind != CXCursor_FieldDecl)
    throw Refusal(cursor, "members other than fields are not supported");
  const Expr whole = parts.empty() ? this_ : value(parts[0]);
  if (is_compound(whole)) {
    const std::vector<CXCursor> fields = fields_of(clang_getCursorType(clang_getCursorSemanticParent(field)));
    const auto is_it = [&](CXCursor other) { return spelling(other) == spelling(field); };
    return whole->operands.at(std::ranges::find_if(fields, is_it) - fields.begin());
  }
  // The dependence test takes two fields in memory to be apart.
  if (clang_getCursorSemanticParent(field).kind == CXCursor_UnionDecl &&
      (whole->type.is_pointer() || touches_memory(whole)))
    throw Refusal(cursor, "only a local variable may be a union");
  return make({.kind = Node::Kind::field,
               .type = type(clang_getCursorType(cursor), cursor),
               .text = unreserved(spelling(cursor)),
               .operands = {whole->type.is_pointer() ? element(whole) : whole}});
}

Expr Lowering::field(const Expr& whole, std::size_t number) const {
  const auto record = std::ranges::find(program_.records, whole->type.name, &Record::name);
  if (record == program_.records.end() || number >= record->fields.size())
    throw Refusal(line_, "this is no plain structure");
  return make({Node::Kind::field, record->fields[number].second, record->fields[number].first, {whole}});
}

Expr Lowering::stepped(const Expr& place, const std::string& sign, bool gives_old) {
  const Statement step = assign(place, number(1), line_, sign);
  if (gives_old && base_variable(place) != nullptr) {
    pending_.insert(pending_.begin(), step);
    return place;
  }
  const Expr result = gives_old ? temporary(place, "old") : place;
  emit(step);
  return result;
}

Expr Lowering::unary(CXCursor cursor, bool is_needed) {
  const CXCursor part = operands_of(cursor)[0];
  refuse_pointer_to_rows(part);
  Expr operand = value(part);
  const CXUnaryOperatorKind kind = clang_getCursorUnaryOperatorKind(cursor);
  const std::string symbol = take(clang_getUnaryOperatorKindSpelling(kind));
  if (is(operand, Node::Kind::list, "structure") && (symbol == "*" || symbol == "&")) return operand;
  if (is(operand, Node::Kind::list, "rows") && symbol == "*") return operand->operands[0];
  if (is_compound(operand))
    throw Refusal(cursor, fmt::format("it applies {} to what holds pointers", symbol));
  if (symbol == "__extension__") return operand;
  if (is_complex(operand->type) && symbol != "&") return complex_call(cursor, "operator" + symbol, {operand});
  if (symbol == "++" || symbol == "--") {
    refuse_pointer_to_void(part);
    return stepped(operand, symbol.substr(1),
                   is_needed && (kind == CXUnaryOperator_PostInc || kind == CXUnaryOperator_PostDec));
  }
  if (symbol == "*" && !operand->type.element) throw Refusal(cursor, "it is not known what this points to");
  if (symbol == "*") return element(operand);
  if (symbol == "&") return pointer_at(operand);
  if (symbol == "!") return negation(operand);
  const Type promoted = common_type(operand->type, int_type());
  if (symbol == "+") return convert(operand, promoted);
  if (symbol == "-" && is(operand, Node::Kind::number) && operand->type == int_type())
    return number(-operand->value);
  if (symbol != "-" && symbol != "~")
    throw Refusal(cursor, fmt::format("the operator {} is not supported", symbol));
  return make({.kind = Node::Kind::unary,
               .type = promoted,
               .text = symbol,
               .operands = {convert(operand, promoted)}});
}

Expr Lowering::operation(CXCursor cursor, bool is_needed) {
  const std::vector<CXCursor> parts = operands_of(cursor);
  const std::string symbol =
      take(clang_getBinaryOperatorKindSpelling(clang_getCursorBinaryOperatorKind(cursor)));
  for (const CXCursor part : parts) refuse_pointer_to_rows(part);
  if (symbol[0] == '+' || symbol[0] == '-') refuse_pointer_to_void(parts[0]);
  if (symbol == ",") {
    append(block_, block_of(parts[0]));
    if (is_needed) return value(parts[1]);
    effect(parts[1]);
    return nullptr;
  }
  const auto has_complex = [](CXCursor part) { return complex_part(clang_getCursorType(part)).has_value(); };
  if (std::ranges::any_of(parts, has_complex)) {
    const Expr left = value(parts[0]);
    return complex_call(cursor, "operator" + symbol, {left, value(parts[1])});
  }
  if (symbol == "=" || cursor.kind == CXCursor_CompoundAssignOperator) {
    Expr stored = value(parts[1]);
    const Expr target = value(parts[0]);
    const bool is_reused = is_needed && symbol == "=" && base_variable(target) == nullptr;
    if (is_reused && !is(stored, Node::Kind::number))
      stored = temporary(convert(stored, target->type), "value");
    emit(assign(target, stored, line_, symbol.substr(0, symbol.size() - 1)));
    return is_reused ? stored : target;
  }
  const Expr left = value(parts[0]);
  if (symbol != "&&" && symbol != "||") {
    const Expr right = value(parts[1]);
    if (is(left, Node::Kind::list, "rows") && symbol == "+")
      return make({.kind = Node::Kind::list,
                   .type = {},
                   .text = left->text,
                   .operands = {row_of(left, right), left->operands[1]}});
    if (is_compound(left) || is_compound(right))
      throw Refusal(cursor, fmt::format("it applies {} to what holds pointers", symbol));
    return binary(left, symbol, right);
  }

  const bool left_has_pending = !pending_.empty();
  Expr right;
  const Block effects = block_of([&] { right = full_expression(parts[1]); });
  if (effects.empty() && !left_has_pending) return binary(left, symbol, right);
  const Expr result = temporary(convert(left, bool_type()), "holds");
  Block second = effects;
  second.push_back(assign(result, right, line_));
  flush();
  emit(branch(symbol == "&&" ? result : negation(result), second));
  return result;
}

Expr Lowering::conditional(CXCursor cursor) {
  const std::vector<CXCursor> parts = operands_of(cursor);
  Expr condition;
  append(block_, block_of([&] { condition = full_expression(parts[0]); }));
  Expr yes;
  Expr no;
  Block first = block_of([&] { yes = full_expression(parts[1]); });
  Block second = block_of([&] { no = full_expression(parts[2]); });
  if (yes->type.is_number()) yes = convert(yes, type(clang_getCursorType(cursor), cursor));
  if (first.empty() && second.empty()) return chosen(condition, yes, convert(no, yes->type));
  const Expr result = use(program_.declare("chosen", yes->type));
  first.push_back(assign(result, yes, line_));
  second.push_back(assign(result, no, line_));
  emit(branch(condition, first, second));
  return result;
}

Expr Lowering::initial_value(CXCursor cursor) {
  Expr lowered = value(cursor);
  const bool is_text = unwrapped(cursor).kind == CXCursor_StringLiteral && lowered->type.is_array();
  return is_text ? variable_of(lowered)->initial : lowered;
}

Expr Lowering::list(CXCursor cursor) {
  if (plain(clang_getCursorType(cursor)).kind == CXType_Void)
    throw Refusal(cursor, "this initialiser is not supported");
  const Type lowered_type = type(clang_getCursorType(cursor), cursor);
  const std::vector<CXCursor> parts = operands_of(cursor);
  if (std::ssize(parts) < lowered_type.length)
    refuse_unseen_constructors(clang_getCursorType(cursor), cursor);
  if (parts.empty()) return zero_of(lowered_type);
  if (lowered_type.is_number()) return convert(value(parts[0]), lowered_type);
  // A std::array's elements usually go without braces of their own.
  const bool is_elided = is_standard(plain(clang_getCursorType(cursor)), "array") &&
                         !is_any_array(plain(clang_getCursorType(parts[0])));
  const Type listed = is_elided ? field(zero_of(lowered_type), 0)->type : lowered_type;
  std::vector<Expr> items;
  for (const CXCursor part : parts) {
    if (plain(clang_getCursorType(part)).kind == CXType_Void)
      throw Refusal(part, "designated initialisers are not supported");
    const Type* slot = listed.element.get();
    for (const Record& record : program_.records) {
      if (!listed.is_array() && record.name == listed.name && items.size() < record.fields.size())
        slot = &record.fields[items.size()].second;
    }
    const Expr item = initial_value(part);
    if (slot == nullptr || slot->is_number() != item->type.is_number())
      throw Refusal(part, "the initialiser leaves out braces");
    items.push_back(convert(item, *slot));
  }
  return aggregate(lowered_type, is_elided ? std::vector{aggregate(listed, items)} : items);
}

}  // namespace perceptile::translate::compiler
