// Functions, methods and constructors, with their parameters and results.
#include <fmt/format.h>

#include <algorithm>

#include "translate/compiler/flow.hpp"
#include "translate/compiler/lowering.hpp"
#include "translate/compiler/support.hpp"

namespace perceptile::translate::compiler {

void Lowering::parameter(CXCursor declaration, bool is_entry, std::vector<Var>& parameters) {
  const Compound compound = is_entry
                                ? compound_of(spelling(declaration), declaration, callers_.back())
                                : compound_of(spelling(declaration), clang_getCursorType(declaration), false);
  if (compound.kind == Compound::Kind::simple)
    return parameters.push_back(simple_parameter(declaration, is_entry));
  bindings_.push_back({declaration, declare_parts(compound, declaration, parameters)});
}

/// A method that cannot change its object gets a copy of it, and a constructor starts from zeros.
Expr Lowering::receiver(CXCursor definition, Function& lowered) {
  const CXType owner = clang_getCursorType(clang_getCursorSemanticParent(definition));
  if (is_lambda(owner)) return this_;
  if (definition.kind == CXCursor_Constructor) {
    lowered.name = "make_" + lowered.name;
    lowered.result = type(owner, definition);
    return temporary(aggregate(lowered.result, {}), "self");
  }
  if (definition.kind != CXCursor_CXXMethod || clang_CXXMethod_isStatic(definition) != 0) return nullptr;
  const Type object = type(owner, definition);
  const auto may_write = [](CXCursor parameter) {
    const CXType pointee = clang_getPointeeType(clang_getCanonicalType(clang_getCursorType(parameter)));
    return parameter.kind == CXCursor_ParmDecl && pointee.kind != CXType_Invalid &&
           clang_isConstQualifiedType(pointee) == 0;
  };
  const bool is_const = clang_CXXMethod_isConst(definition) != 0 &&
                        std::ranges::none_of(children(definition), may_write) &&
                        std::ranges::none_of(fields_of(owner), clang_CXXField_isMutable);
  const Expr self =
      use(lowered.parameters.emplace_back(program_.declare("self", is_const ? object : pointer_to(object))));
  return is_const ? self : element(self);
}

void Lowering::construct(CXCursor definition) {
  const std::vector<CXCursor> parts = children(definition);
  const CXType owner = clang_getCursorType(clang_getCursorSemanticParent(definition));
  const auto listed = std::ranges::count(parts, CXCursor_MemberRef, &CXCursor::kind);
  if (listed < std::ssize(fields_of(owner))) refuse_unseen_constructors(owner, definition);
  for (auto part = parts.begin(); part != parts.end(); ++part) {
    if (clang_isExpression(part->kind) == 0) continue;
    Expr target = this_;  // of a constructor that delegates
    if (const CXCursor field = *std::prev(part); field.kind == CXCursor_MemberRef) {
      const Type field_type = type(clang_getCursorType(clang_getCursorReferenced(field)), field);
      if (field_type.is_array()) throw Refusal(field, "a constructor must set an array element by element");
      target = make({Node::Kind::field, field_type, unreserved(spelling(field)), {this_}});
    }
    emit(assign(target, value(*part)));
  }
  append(block_, without_jumps(block_of(parts.back()), Statement::Kind::jump_return, nullptr, program_));
  emit(return_of(this_));
}

Var Lowering::simple_parameter(CXCursor declaration, bool is_entry) {
  const std::string written = spelling(declaration).empty() ? "unused" : spelling(declaration);
  const CXType given = clang_getCanonicalType(clang_getCursorType(declaration));
  const bool is_reference = given.kind == CXType_LValueReference;
  Binding bound{declaration, nullptr};
  CXType inner = is_any_array(given) ? clang_getArrayElementType(given) : clang_getPointeeType(given);
  if (is_reference && is_any_array(inner))
    throw Refusal(declaration, "references to arrays are not supported");
  if (inner.kind == CXType_Invalid || (is_reference && !is_entry && clang_isConstQualifiedType(inner) != 0)) {
    bound.place = use(program_.declare(written, type(is_reference ? inner : given, declaration)));
    return variable_of(bindings_.emplace_back(bound).place);
  }

  // The lengths as written come innermost first.
  std::vector<CXCursor> lengths = children(declaration);
  std::erase_if(lengths, [](CXCursor child) { return clang_isExpression(child.kind) == 0; });
  std::vector<CXType> rows;
  bool is_const = is_any_array(given) && clang_isConstQualifiedType(given) != 0;
  for (; is_any_array(inner); inner = clang_getArrayElementType(inner)) {
    rows.insert(rows.begin(), inner);
    is_const = is_const || clang_isConstQualifiedType(inner) != 0;
  }
  for (std::size_t at = 0; at < rows.size(); ++at) {
    const bool is_fixed = rows[at].kind == CXType_ConstantArray;
    if (!is_fixed && lengths.size() < rows.size())
      throw Refusal(declaration, fmt::format("the lengths of {} are not written out", written));
    bound.row_lengths.insert(bound.row_lengths.begin(),
                             is_fixed ? number(clang_getArraySize(rows[at])) : full_expression(lengths[at]));
  }
  const bool is_erased = is_entry && plain(inner).kind == CXType_Void;
  const Type pointee = type(is_erased ? type_behind(declaration, callers_.back()) : inner, declaration);
  if (pointee.is_pointer()) throw Refusal(declaration, "pointers to pointers are not supported");
  const Var pointer =
      program_.declare(written, pointer_to(pointee, is_const || clang_isConstQualifiedType(inner) != 0));
  bound.place = is_reference ? element(use(pointer)) : use(pointer);
  bindings_.push_back(bound);
  return pointer;
}

Function Lowering::function(CXCursor definition) {
  const auto is_it = [&](CXCursor caller) { return clang_equalCursors(caller, definition) != 0; };
  if (std::ranges::any_of(callers_, is_it)) throw Refusal(line_, spelling(definition) + " is recursive");
  if (clang_Cursor_isVariadic(definition) != 0)
    throw Refusal(definition, "variable arguments are not supported");
  const bool is_entry = callers_.empty();
  callers_.push_back(definition);
  const int line = line_;
  const std::size_t first_binding = bindings_.size();
  const Expr outer_this = this_;
  Function lowered{.name = spelling(definition), .result = result_type()};
  if (lowered.result.is_pointer()) throw Refusal(definition, lowered.name + " returns a pointer");
  lowered.body = block_of([&] {
    this_ = receiver(definition, lowered);
    for (int at = 0; at < clang_Cursor_getNumArguments(definition); ++at)
      parameter(clang_Cursor_getArgument(definition, at), is_entry, lowered.parameters);
    if (const auto element = is_entry ? vector_element(clang_getCursorResultType(definition)) : std::nullopt)
      elements_ = lowered.parameters.emplace_back(
          program_.declare("elements", pointer_to(type(*element, definition))));
    definition.kind == CXCursor_Constructor ? construct(definition) : statement(children(definition).back());
    report_sizes();
  });
  this_ = outer_this;
  require_frozen(lowered);
  const auto is_fixed = [&](Var part) { return !growing_.contains(part); };
  for (std::size_t at = first_binding; at < bindings_.size(); ++at) {
    const CXCursor declaration = bindings_[at].declaration;
    const bool is_shared =
        clang_getPointeeType(clang_getCanonicalType(clang_getCursorType(declaration))).kind != CXType_Invalid;
    if (is_compound(bindings_[at].place) && is_shared && declaration.kind == CXCursor_ParmDecl &&
        std::ranges::any_of(used(bindings_[at].place) & assigned(lowered.body), is_fixed))
      throw Refusal(declaration, fmt::format("it changes a field of {}, which the launcher gets by value",
                                             spelling(declaration)));
    for (const Expr& length : bindings_[at].row_lengths) {
      if (touches_memory(length) || !(used(length) & assigned(lowered.body)).empty())
        throw Refusal(bindings_[at].declaration, "the length of this array's rows may change");
    }
  }
  callers_.pop_back();
  line_ = line;
  return lowered;
}

/// The references that methods return, as to `*this`, become values.
Type Lowering::result_type() {
  const CXType result = clang_getCanonicalType(clang_getCursorResultType(callers_.back()));
  if (callers_.size() == 1 && vector_element(result)) return size_type();
  const bool is_of_method = result.kind == CXType_LValueReference &&
                            callers_.back().kind == CXCursor_CXXMethod &&
                            spelling(callers_.back()).ends_with('=');
  return type(is_of_method ? clang_getPointeeType(result) : result, callers_.back());
}

void Lowering::require_frozen(const Function& lowered) const {
  Variables seen(lowered.parameters.begin(), lowered.parameters.end());
  for_each_statement(lowered.body, [&](const Statement& statement) {
    const Var variable =
        statement.kind == Statement::Kind::assign ? base_variable(statement.target) : nullptr;
    if (variable != nullptr && frozen_.contains(variable) && !seen.insert(variable).second)
      throw Refusal(statement.line, variable->name + " changes, and a lambda may have copied it");
  });
}

}  // namespace perceptile::translate::compiler
