#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "translate/compiler/flow.hpp"
#include "translate/compiler/lowering.hpp"
#include "translate/compiler/support.hpp"

namespace perceptile::translate::compiler {
namespace {

bool is_from_library(CXCursor declaration) {
  CXFile file = nullptr;
  const CXSourceLocation location = clang_getCursorLocation(declaration);
  clang_getExpansionLocation(location, &file, nullptr, nullptr, nullptr);
  return file == nullptr || clang_Location_isInSystemHeader(location) != 0 || is_in_prelude(declaration);
}

/// `bytes / size`, or null unless `bytes` is visibly a multiple of `size`.
Expr in_elements(const Expr& bytes, int64_t size) {
  if (size == 1) return bytes;
  if (const auto known = constant_value(bytes))
    return *known % size == 0 ? number(*known / size, int64_type()) : nullptr;
  if (is(bytes, Node::Kind::cast) && bytes->operands[0]->type.is_integral())
    return in_elements(bytes->operands[0], size);
  if (!is(bytes, Node::Kind::binary, "*")) return nullptr;
  for (const int side : {1, 0}) {
    if (const Expr part = in_elements(bytes->operands[side], size)) {
      const Expr& rest = bytes->operands[1 - side];
      return binary(
          convert(
              is(rest, Node::Kind::cast) && rest->operands[0]->type.is_integral() ? rest->operands[0] : rest,
              int64_type()),
          "*", convert(part, int64_type()));
    }
  }
  return nullptr;
}

bool may_have_effects(CXCursor cursor) {
  const CXUnaryOperatorKind unary = clang_getCursorUnaryOperatorKind(cursor);
  return cursor.kind == CXCursor_CallExpr ||
         clang_getCursorBinaryOperatorKind(cursor) >= CXBinaryOperator_Assign ||
         (unary >= CXUnaryOperator_PostInc && unary <= CXUnaryOperator_PreDec) ||
         std::ranges::any_of(children(cursor), may_have_effects);
}

}  // namespace

Expr typed_pointer(const Expr& pointer) {
  const bool is_erased = is(pointer, Node::Kind::cast) && pointer->type.is_pointer() &&
                         pointer->type.element->kind == Type::Kind::none;
  return is_erased ? typed_pointer(pointer->operands[0]) : pointer;
}

bool Lowering::omits_call(CXCursor cursor) {
  const std::string callee = spelling(cursor);
  const bool prints = callee == "printf" || callee == "fprintf" || callee == "puts" || callee == "putchar" ||
                      callee == "perror" || callee == "fflush";
  if (cursor.kind != CXCursor_CallExpr || !prints || !is_from_library(clang_getCursorReferenced(cursor)) ||
      std::ranges::any_of(children(cursor), may_have_effects))
    return false;
  program_.omissions.emplace(line_, callee);
  return true;
}

Expr Lowering::invocation(CXCursor cursor) {
  const CXCursor callee = clang_getCursorReferenced(cursor);
  std::vector<CXCursor> given(std::max(clang_Cursor_getNumArguments(cursor), 0));
  for (std::size_t at = 0; at < given.size(); ++at) given[at] = clang_Cursor_getArgument(cursor, at);
  const std::string written = spelling(callee);
  const bool is_method = callee.kind == CXCursor_CXXMethod && clang_CXXMethod_isStatic(callee) == 0;
  if (is_method || callee.kind == CXCursor_Constructor) {
    const Type result_type = type(clang_getCursorType(cursor), cursor);
    const bool is_generated = clang_CXXMethod_isDefaulted(callee) != 0;
    if (is_generated && !is_method)
      return given.empty() ? make({Node::Kind::list, result_type}) : value(given[0]);
    if (!is_generated || written != "operator=" || given.size() != 2)
      throw Refusal(cursor, "it calls the method " + written);
    const Expr stored = value(given[1]);
    const Expr target = value(given[0]);
    emit(assign(target, stored));
    return target;
  }
  if (callee.kind != CXCursor_FunctionDecl && callee.kind != CXCursor_CXXMethod)
    throw Refusal(cursor, "it calls through a pointer");
  const CXCursor definition = clang_getCursorDefinition(callee);
  if (clang_Cursor_isNull(definition) != 0 || is_from_library(definition))
    return library_call(cursor, written.starts_with("__builtin_") ? written.substr(10) : written, given);

  const auto known = std::ranges::find_if(
      helpers_, [&](const auto& entry) { return clang_equalCursors(entry.first, definition) != 0; });
  const Function* helper = known != helpers_.end() ? known->second : nullptr;
  Function lowered = helper != nullptr && loop_depth_ > 0 ? *helper : function(definition);
  if (given.size() != lowered.parameters.size())
    throw Refusal(cursor, written + " gets the wrong number of arguments");
  std::vector<Expr> arguments;
  for (std::size_t at = 0; at < given.size(); ++at) {
    const Type& wanted = lowered.parameters[at]->type;
    const Expr argument = value(given[at]);
    if (argument->type.is_array() && argument->type.element->is_array())
      throw Refusal(cursor, "it passes a local array of arrays");
    arguments.push_back(
        convert(wanted.is_pointer() && !argument->type.element ? pointer_at(argument) : argument, wanted));
  }
  if (stores(lowered.body) || (loop_depth_ == 0 && has_loop(lowered.body)))
    return inlined(std::move(lowered), arguments);

  if (helper == nullptr) {
    if (written.starts_with("operator")) lowered.name = "apply_operator";
    helper = helpers_.emplace_back(definition, &program_.functions.emplace_back(std::move(lowered))).second;
  }
  return make({.kind = Node::Kind::call, .type = helper->result, .operands = arguments, .function = helper});
}

Expr Lowering::inlined(Function callee, const std::vector<Expr>& arguments) {
  Variables exposed;
  for (const Expr& argument : arguments) {
    if (is(argument, Node::Kind::address) && base_variable(argument->operands[0]) != nullptr)
      exposed.insert(base_variable(argument->operands[0]));
  }
  const Variables changed = assigned(callee.body);
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    const Expr& argument = arguments[at];
    const Expr inner = is(argument, Node::Kind::cast) ? argument->operands[0] : argument;
    Variables inputs = used(argument);
    bool is_stable = variable_of(inner) != nullptr || is(inner, Node::Kind::number);
    if (is(inner, Node::Kind::address) && base_variable(inner->operands[0]) != nullptr) {
      inputs.erase(base_variable(inner->operands[0]));
      is_stable = !touches_memory(inner);
    }
    if (is_stable && (inputs & exposed).empty() && !changed.contains(callee.parameters[at])) {
      rewrite(callee.body, replacing(use(callee.parameters[at]), argument));
    } else {
      emit(assign(use(callee.parameters[at]), argument));
    }
  }
  const Expr result = use(program_.declare(callee.name + "_result", callee.result));
  if (callee.result.kind != Type::Kind::none) emit({.kind = Statement::Kind::undefine, .target = result});
  append(block_, without_jumps(callee.body, Statement::Kind::jump_return, result, program_));
  return result;
}

Expr Lowering::library_call(CXCursor cursor, const std::string& callee, const std::vector<CXCursor>& given) {
  const Refusal unknown(cursor, fmt::format("it calls {}, which has no counterpart in a kernel", callee));
  if (callee == "malloc" || callee == "calloc" || callee == "free") throw Refusal(cursor, "it uses the heap");
  if (callee == "memset" || callee == "memcpy" || callee == "fill" || callee == "fill_n" ||
      callee == "copy" || callee == "copy_n") {
    if (given.size() != 3) throw Refusal(unknown);
    fill_or_copy(cursor, callee, given);
    return verbatim("nullptr", {});
  }
  const bool is_limit =
      spelling(clang_getCursorSemanticParent(clang_getCursorReferenced(cursor))) == "numeric_limits";
  if (is_limit || callee.starts_with("inf") || callee.starts_with("huge_val") || callee.starts_with("nan"))
    return literal(cursor);
  const bool is_extreme = (callee == "min" || callee == "max") && given.size() == 2;
  const bool is_test =
      callee == "isnan" || callee.starts_with("isinf") || callee == "isfinite" || callee == "signbit";
  const bool is_absolute = callee == "abs" || callee == "labs" || callee == "llabs";
  const bool is_clamp = callee == "clamp" && given.size() == 3;
  const std::string stem = math_stem(callee);
  if (!is_extreme && !is_test && !is_absolute && !is_clamp && callee != "swap" && stem.empty())
    throw Refusal(unknown);

  std::vector<Expr> arguments(given.size());
  std::ranges::transform(given, arguments.begin(), [&](CXCursor argument) { return value(argument); });
  const Type result_type = type(clang_getCursorType(cursor), cursor);
  if (callee == "swap") {
    // The first store must not move the second place.
    const Expr second = rewrite(arguments[1], [&](const Expr& node) {
      return is(node, Node::Kind::element) ? element(node->operands[0], temporary(node->operands[1], "place"))
                                           : nullptr;
    });
    const Expr first = temporary(arguments[0], "first");
    emit(assign(arguments[0], second));
    emit(assign(second, first));
    return first;
  }
  if (!result_type.is_number()) throw Refusal(unknown);
  if (is_extreme)
    return convert(extreme(callee == "min" ? "smaller" : "larger", arguments[0], arguments[1]), result_type);
  if (is_clamp) return extreme("smaller", extreme("larger", arguments[0], arguments[1]), arguments[2]);
  const Type real = result_type.is_real()          ? result_type
                    : arguments[0]->type.is_real() ? arguments[0]->type
                                                   : double_type();
  if (is_test)
    return convert(
        call(callee.starts_with("isinf") ? "isinf" : callee, bool_type(), {convert(arguments[0], real)}),
        result_type);
  if (is_absolute && result_type.is_integral())
    return call(result_type.bytes == 8 ? "llabs" : "abs", result_type, {convert(arguments[0], result_type)});
  for (std::size_t at = 0; at < arguments.size(); ++at)
    arguments[at] =
        convert(arguments[at], at == 1 && (stem == "ldexp" || stem == "scalbn") ? int_type() : real);
  return call((is_absolute ? "fabs" : stem) + (real.bytes == 4 ? "f" : ""), result_type, arguments);
}

void Lowering::fill_or_copy(CXCursor cursor, const std::string& callee, const std::vector<CXCursor>& given) {
  const std::array<Expr, 3> argument = {typed_pointer(value(given[0])), typed_pointer(value(given[1])),
                                        typed_pointer(value(given[2]))};
  const bool is_of_bytes = callee.starts_with("mem");
  const Expr& to = argument[callee.starts_with("copy") ? 2 : 0];
  const Expr& from = argument[is_of_bytes ? 1 : callee.starts_with("copy") ? 0 : 2];
  if (!to->type.element || !argument[0]->type.element || to->type.element->is_array() ||
      to->type.element->bytes == 0)
    throw Refusal(cursor, fmt::format("the type of what {} writes is not known", callee));
  const Type& element_type = *to->type.element;
  const Expr count = is_of_bytes              ? in_elements(argument[2], element_type.bytes)
                     : callee.ends_with("_n") ? argument[1]
                                              : binary(argument[1], "-", argument[0]);
  if (!count)
    throw Refusal(cursor,
                  fmt::format("the size given to {} is not visibly a whole number of elements", callee));

  const auto stable = [&](const Expr& expression, const char* name) {
    return touches_memory(expression) ? temporary(expression, name) : expression;
  };
  const Var index = program_.declare("index", int64_type());
  Expr stored;
  if (callee == "memset") {
    const std::optional<int64_t> byte = constant_value(from);
    if (byte == 0)
      stored = element_type.is_number() ? number(0, element_type) : make({Node::Kind::list, element_type});
    if (element_type.kind == Type::Kind::integer && (element_type.bytes == 1 || byte == -1))
      stored = stable(from, "filler");
    if (byte == 255 && element_type.kind == Type::Kind::integer) stored = number(-1);
    if (!stored) throw Refusal(cursor, "memset fills wider elements with a byte other than 0");
  } else if (callee.starts_with("fill")) {
    stored = stable(from, "filler");
  } else {
    if (!from->type.element || (is_of_bytes && *from->type.element != element_type))
      throw Refusal(cursor, "it copies between types");
    stored = element(stable(from, "from"), use(index));
  }
  const Statement store = assign(element(stable(to, "to"), use(index)), stored, line_);
  emit(counted_loop(index, stable(convert(count, int64_type()), "count"), {store}, line_));
}

}  // namespace perceptile::translate::compiler
