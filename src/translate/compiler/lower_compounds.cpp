#include <fmt/format.h>

#include "translate/compiler/flow.hpp"
#include "translate/compiler/lowering.hpp"

namespace perceptile::translate::compiler {
namespace {

using Kind = Compound::Kind;

constexpr int max_allocations = 16;  ///< as in the support code's StreamHeap

/// It has no type, so any use that the lowering does not know is refused.
Expr compound_value(const char* kind, std::vector<Expr> parts) {
  return make({.kind = Node::Kind::list, .type = {}, .text = kind, .operands = std::move(parts)});
}

/// Without the conversion to size_t, which would hide a signed index from the analysis.
Expr uncast_index(const Expr& index) {
  return is(index, Node::Kind::cast) && index->operands[0]->type.is_integral() ? index->operands[0] : index;
}

}  // namespace

bool is_compound(const Expr& value) { return is(value, Node::Kind::list) && !value->text.empty(); }

std::vector<Expr> parts_of(const Expr& value) {
  if (!is_compound(value)) return {value};
  std::vector<Expr> parts;
  for (const Expr& operand : value->operands) std::ranges::copy(parts_of(operand), std::back_inserter(parts));
  return parts;
}

Expr Lowering::declare_parts(const Compound& compound, CXCursor at, std::vector<Var>& variables) {
  const auto part = [&](const std::string& suffix, const Type& part_type) {
    return use(variables.emplace_back(program_.declare(compound.name + suffix, part_type)));
  };
  const bool is_const = clang_isConstQualifiedType(compound.type) != 0;
  if (compound.kind == Kind::simple) return part("", type(compound.type, at));
  if (compound.kind != Kind::structure) {
    const Expr data = part("", pointer_to(type(elements_of(compound), at), is_const));
    if (compound.kind == Kind::rows) return compound_value("rows", {data, part("_pitch", int64_type())});
    const Expr size = part("_size", size_type());
    return compound.kind == Kind::vector
               ? compound_value("vector", {data, size})
               : compound_value("matrix", {data, size, part("_columns", size_type())});
  }
  std::vector<Expr> fields;
  fields.reserve(compound.fields.size());
  for (const Compound& field : compound.fields) fields.push_back(declare_parts(field, at, variables));
  return compound_value("structure", fields);
}

bool Lowering::declare_compound(CXCursor cursor) {
  const Compound compound = compound_of(spelling(cursor), clang_getCursorType(cursor), false);
  const bool is_vector = vector_element(clang_getCursorType(cursor)).has_value();
  if (compound.kind == Kind::simple && !is_vector) return false;
  const CXCursor initialiser = clang_Cursor_getVarDeclInitializer(cursor);
  const Expr from = clang_Cursor_isNull(initialiser) == 0 ? value(initialiser) : nullptr;
  if (!from || !is_compound(from))
    throw Refusal(cursor, spelling(cursor) + " holds pointers, and is not set from a parameter");
  bindings_.push_back({cursor, from});
  if (compound.is_pointed_to || compound.is_referred_to || is_vector) {
    // What a reference names must not move when an index does.
    std::vector<Expr> parts = from->operands;
    if (!is(from, Node::Kind::list, "structure") && variable_of(parts[0]) == nullptr)
      parts[0] = temporary(parts[0], spelling(cursor));
    bindings_.back().place = compound_value(from->text.c_str(), parts);
    return true;
  }
  std::vector<Var> copies;
  bindings_.back().place = declare_parts(compound, cursor, copies);
  const std::vector<Expr> parts = parts_of(from);
  for (std::size_t at = 0; at < copies.size(); ++at) emit(assign(use(copies[at]), parts.at(at)));
  return true;
}

Expr Lowering::vector_call(CXCursor cursor, const Expr& vector, const std::vector<Expr>& arguments) {
  const std::string name = spelling(cursor);
  const Expr& data = vector->operands[0];
  const Expr& size = vector->operands[1];
  if (name == "size") return size;
  if (name == "empty") return binary(size, "==", number(0));
  if (is(vector, Node::Kind::list, "matrix")) {
    if (name != "operator[]") throw Refusal(cursor, fmt::format("it calls a vector's method {}", name));
    const Expr& columns = vector->operands[2];
    const Expr start =
        binary(convert(uncast_index(arguments.at(0)), int64_type()), "*", convert(columns, int64_type()));
    return compound_value("vector", {binary(data, "+", start), columns});
  }
  if (name == "operator[]") return element(data, uncast_index(arguments.at(0)));
  if (name == "data") return data;
  if (name == "front") return element(data, number(0));
  if (name == "back") return element(data, binary(size, "-", number(1)));
  throw Refusal(cursor, fmt::format("it calls a vector's method {}", name));
}

Expr Lowering::allocation(CXCursor cursor, const Type& element_type, const Expr& count, const Expr& value) {
  if (loop_depth_ > 0 || ++allocations_ > max_allocations)
    throw Refusal(cursor, "it uses the heap within a loop, or too often");
  const Expr length = temporary(convert(count, int64_type()), "length");
  const Expr block = temporary(
      call(fmt::format("heap.allocate<{}>", element_type.name), pointer_to(element_type), {length}), "block");
  if (!value) return block;
  const Var index = program_.declare("index", int64_type());
  const Expr each = value->type.is_pointer() ? element(value, use(index)) : value;
  emit(counted_loop(index, length, {assign(element(block, use(index)), each, line_)}, line_));
  return block;
}

Expr Lowering::new_vector(CXCursor cursor, std::vector<CXCursor> given) {
  std::erase_if(given, [](CXCursor argument) {
    return spelling(plain(clang_getCursorType(argument))).starts_with("std::allocator");
  });
  const Type element_type = type(vector_element(clang_getCursorType(cursor)).value(), cursor);
  if (given.empty())
    return compound_value("vector", {verbatim("nullptr", pointer_to(element_type)), number(0, size_type())});
  Expr first = value(given[0]);
  if (is(first, Node::Kind::list, "vector")) {
    if (clang_CXXConstructor_isMoveConstructor(clang_getCursorReferenced(cursor)) != 0) return first;
    const Expr size = temporary(first->operands[1], "size");
    return compound_value("vector", {allocation(cursor, element_type, size, first->operands[0]), size});
  }
  if (!first->type.is_integral() || given.size() > 2)
    throw Refusal(cursor, "a vector must be made from a size or a vector");
  const CXType held = vector_element(clang_getCursorType(cursor)).value();
  if (given.size() == 1 && clang_isPODType(held) == 0 && !complex_part(held))
    throw Refusal(cursor, "it runs constructors that are not written out here");
  const Expr size = temporary(convert(first, size_type()), "size");
  const Expr each =
      given.size() == 2 ? temporary(convert(value(given[1]), element_type), "filler") : zero_of(element_type);
  return compound_value("vector", {allocation(cursor, element_type, size, each), size});
}

void Lowering::return_vector(const Expr& vector) {
  if (!is(vector, Node::Kind::list, "vector")) throw Refusal(line_, "this vector cannot be returned");
  const Var index = program_.declare("index", int64_type());
  const Expr& size = vector->operands[1];
  if (constant_value(size) != 0)
    emit(counted_loop(
        index, convert(size, int64_type()),
        {assign(element(use(elements_), use(index)), element(vector->operands[0], use(index)), line_)},
        line_));
  emit(return_of(size));
}

void Lowering::range_loop(CXCursor cursor) {
  const std::vector<CXCursor> parts = children(cursor);
  const int line = line_;
  const Expr range = parts.size() == 3 ? full_expression(parts[1]) : nullptr;
  if (!range || !(is(range, Node::Kind::list, "vector") || range->type.is_array()))
    throw Refusal(cursor, "this loop's range is not a vector or an array");
  const Var index = program_.declare(spelling(parts[0]) + "_index", int64_type());
  Expr first = is_compound(range) ? range->operands[0] : range;
  if (variable_of(first) == nullptr) {
    if (!first->type.is_pointer()) throw Refusal(cursor, "this loop's array must be a variable");
    first = temporary(first, "range");
  }
  const Expr place = element(first, use(index));
  const CXType given = clang_getCanonicalType(clang_getCursorType(parts[0]));
  ++loop_depth_;
  const Block body = block_of([&] {
    const bool refers =
        given.kind == CXType_LValueReference && type(clang_getPointeeType(given), cursor) == place->type;
    const CXType held = given.kind == CXType_LValueReference ? clang_getPointeeType(given) : given;
    bindings_.push_back(
        {parts[0], refers ? place : temporary(convert(place, type(held, cursor)), spelling(parts[0]))});
    statement(parts[2]);
  });
  --loop_depth_;
  const Expr count =
      is_compound(range) ? convert(range->operands[1], int64_type()) : number(range->type.length);
  emit(counted_loop(index, count, body, line));
}

}  // namespace perceptile::translate::compiler
