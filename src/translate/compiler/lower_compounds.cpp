#include <fmt/format.h>

#include <algorithm>

#include "translate/compiler/flow.hpp"
#include "translate/compiler/lowering.hpp"

namespace perceptile::translate::compiler {
namespace {

using Kind = Compound::Kind;

/// It has no type, so any use that the lowering does not know is refused.
Expr compound_value(const char* kind, std::vector<Expr> parts) {
  return make({.kind = Node::Kind::list, .type = {}, .text = kind, .operands = std::move(parts)});
}

/// Without the conversion to size_t, which would hide a signed index from the analysis.
Expr uncast_index(const Expr& index) {
  return is(index, Node::Kind::cast) && index->operands[0]->type.is_integral() ? index->operands[0] : index;
}

/// Whether each `return` that follows the variable's declaration, outside lambdas, names it and nothing else.
bool is_always_returned(CXCursor variable, CXCursor below) {
  if (below.kind == CXCursor_LambdaExpr) return true;
  if (below.kind != CXCursor_ReturnStmt)
    return std::ranges::all_of(children(below),
                               [&](CXCursor part) { return is_always_returned(variable, part); });
  std::vector<CXCursor> named;
  for_each_below(below, [&](CXCursor part) {
    if (part.kind == CXCursor_DeclRefExpr) named.push_back(clang_getCursorReferenced(part));
  });
  return offset_of(clang_getCursorLocation(below)) < offset_of(clang_getCursorLocation(variable)) ||
         (named.size() == 1 && clang_equalCursors(named[0], variable) != 0);
}

/// What a vector's constructor, or its method, puts in the elements that it is given no value for.
Expr default_element(CXCursor call, const Type& type) {
  const CXType held =
      vector_element(clang_getCursorType(clang_getCursorSemanticParent(clang_getCursorReferenced(call))))
          .value();
  if (clang_isPODType(held) == 0 && !complex_part(held))
    throw Refusal(call, "it runs constructors that are not written out here");
  return zero_of(type);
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
    if (compound.is_resized)
      growing_[variable_of(size)] = element(part("_new_size", pointer_to(size_type())));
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
  const Compound compound = compound_of(variable_name(cursor), clang_getCursorType(cursor), false);
  const bool is_vector = vector_element(clang_getCursorType(cursor)).has_value();
  if (compound.kind == Kind::simple && !is_vector) return false;
  const CXCursor initialiser = clang_Cursor_getVarDeclInitializer(cursor);
  Expr from = clang_Cursor_isNull(initialiser) == 0 ? value(initialiser) : nullptr;
  if (!from || !is_compound(from))
    throw Refusal(cursor, spelling(cursor) + " holds pointers, and is not set from a parameter");
  if (is_vector && constant_value(from->operands.at(1)) == 0) {
    // How far it grows is not known, so only the vector that is returned, and never shrinks, has the room.
    const bool is_result = elements_ != nullptr && callers_.size() == 1 && loop_depth_ == 0 &&
                           calls_on(callers_[0], cursor, {"push_back", "emplace_back"}) &&
                           !calls_on(callers_[0], cursor, {"resize", "assign", "clear"}) &&
                           is_always_returned(cursor, callers_[0]);
    from = compound_value("vector", {is_result ? use(elements_) : from->operands[0],
                                     temporary(from->operands[1], spelling(cursor) + "_size")});
    if (is_result) growing_[variable_of(from->operands[1])] = nullptr;
  }
  bindings_.push_back({cursor, from});
  if (compound.is_pointed_to || compound.is_referred_to || is_vector) {
    // What a reference names must not move when an index does.
    std::vector<Expr> parts = from->operands;
    if (!is(from, Node::Kind::list, "structure") && variable_of(parts[0]) == nullptr)
      parts[0] = temporary(parts[0], spelling(cursor));
    if (is_vector && variable_of(parts[0]) != elements_) owned_.insert(variable_of(parts[0]));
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
  if (name == "size" || name == "length") return size;
  if (name == "empty") return binary(size, "==", number(0));
  if (is(vector, Node::Kind::list, "matrix")) {
    if (name != "operator[]") throw Refusal(cursor, fmt::format("it calls a vector's method {}", name));
    const Expr& columns = vector->operands[2];
    const Expr start =
        binary(convert(uncast_index(arguments.at(0)), int64_type()), "*", convert(columns, int64_type()));
    return compound_value("vector", {binary(data, "+", start), columns});
  }
  if (name == "operator[]" || name == "at") return element(data, uncast_index(arguments.at(0)));
  if (name == "data" || name == "begin" || name == "cbegin") return data;
  if (name == "end" || name == "cend") return binary(data, "+", size);
  if (name == "front") return element(data, number(0));
  if (name == "back") return element(data, binary(size, "-", number(1)));
  return resizing_call(cursor, vector, arguments);
}

Expr Lowering::resizing_call(CXCursor cursor, const Expr& vector, const std::vector<Expr>& arguments) {
  const std::string name = spelling(cursor);
  const Expr& data = vector->operands[0];
  const Expr& size = vector->operands[1];
  const Type& element_type = *data->type.element;
  const auto is_own = [&](const Expr& part) {
    return variable_of(part) != nullptr && owned_.contains(variable_of(part));
  };
  const bool has_room = variable_of(size) != nullptr && growing_.contains(variable_of(size));
  const bool sets_size = (name == "resize" || name == "assign") && arguments.at(0)->type.is_integral();
  if (name == "swap" && is_own(data) && is_own(arguments.at(0)->operands.at(0))) {
    for (const int part : {0, 1}) {
      const Expr kept = temporary(vector->operands[part], "kept");
      emit(assign(vector->operands[part], arguments[0]->operands[part]));
      emit(assign(arguments[0]->operands[part], kept));
    }
  } else if ((name == "push_back" || name == "emplace_back") && has_room && arguments.size() == 1 &&
             (element_type.is_number() || arguments[0]->type == element_type)) {
    emit(assign(element(data, size), arguments[0]));
    emit(assign(size, number(1), line_, "+"));
  } else if (name == "clear" && (has_room || is_own(data))) {
    emit(assign(size, number(0)));
  } else if (sets_size && (has_room || is_own(data))) {
    const Expr wanted = temporary(convert(arguments[0], size_type()), "size");
    const Expr each = arguments.size() == 2 ? temporary(convert(arguments[1], element_type), "filler")
                                            : default_element(cursor, element_type);
    const Expr kept = name == "resize" ? size : number(0, size_type());
    if (!has_room) {
      emit(branch(binary(wanted, ">", size), block_of([&] {
                    const Expr block = allocation(cursor, element_type, wanted, nullptr);
                    fill(block, number(0), kept, data);
                    emit(assign(data, block));
                  })));
    }
    fill(data, kept, wanted, each);
    emit(assign(size, wanted));
  } else if (name != "reserve") {
    throw Refusal(cursor, fmt::format("it calls a vector's method {}", name));
  }
  return verbatim("nullptr", {});
}

Expr Lowering::array_call(CXCursor cursor, const Expr& array, const std::vector<Expr>& arguments) {
  const std::string name = spelling(cursor);
  const Expr length = number(array->type.length, size_type());
  if (name == "operator[]" || name == "at") return element(array, uncast_index(arguments.at(0)));
  if (name != "fill")
    return vector_call(cursor,
                       compound_value("vector", {convert(array, pointer_to(*array->type.element)), length}),
                       arguments);
  fill(array, number(0), length, temporary(convert(arguments.at(0), *array->type.element), "filler"));
  return verbatim("nullptr", {});
}

void Lowering::fill(const Expr& array, const Expr& first, const Expr& end, const Expr& value) {
  if (constant_value(end) == 0) return;
  const Var index = program_.declare("index", int64_type());
  const Expr each = value->type.is_pointer() ? element(value, use(index)) : value;
  Statement loop = counted_loop(index, convert(end, int64_type()),
                                {assign(element(array, use(index)), each, line_)}, line_);
  loop.bounds->start = convert(first, int64_type());
  emit(std::move(loop));
}

void Lowering::report_sizes() {
  for (const auto& [size, place] : growing_) {
    if (place && callers_.size() == 1) emit(assign(place, use(size)));
  }
}

Expr Lowering::allocation(CXCursor cursor, const Type& element_type, const Expr& count, const Expr& value) {
  if (loop_depth_ > 0) throw Refusal(cursor, "it uses the heap within a loop");
  const Expr length = temporary(convert(count, int64_type()), "length");
  const Expr block = temporary(heap_array(element_type, length), "block");
  if (value) fill(block, number(0), length, value);
  return block;
}

Expr Lowering::new_vector(CXCursor cursor, std::vector<CXCursor> given) {
  std::erase_if(given, [](CXCursor argument) {
    return spelling(plain(clang_getCursorType(argument))).starts_with("std::allocator");
  });
  if (!is_standard(plain(clang_getCursorType(cursor)), "vector"))
    throw Refusal(cursor, "only a parameter may be a string");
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
  const Expr size = temporary(convert(first, size_type()), "size");
  const Expr each = given.size() == 2 ? temporary(convert(value(given[1]), element_type), "filler")
                                      : default_element(cursor, element_type);
  return compound_value("vector", {allocation(cursor, element_type, size, each), size});
}

void Lowering::return_vector(const Expr& vector) {
  if (!is(vector, Node::Kind::list, "vector")) throw Refusal(line_, "this vector cannot be returned");
  const Expr& size = vector->operands[1];
  if (variable_of(vector->operands[0]) != elements_)
    fill(use(elements_), number(0), size, vector->operands[0]);
  report_sizes();
  emit(return_of(size));
}

void Lowering::range_loop(CXCursor cursor) {
  const std::vector<CXCursor> parts = children(cursor);
  const int line = line_;
  Expr range = parts.size() == 3 ? full_expression(parts[1]) : nullptr;
  if (range && is_standard(plain(clang_getCursorType(parts[1])), "array")) range = field(range, 0);
  if (!range || !(is(range, Node::Kind::list, "vector") || range->type.is_array()))
    throw Refusal(cursor, "this loop's range is not a vector or an array");
  const Var index = program_.declare(variable_name(parts[0]) + "_index", int64_type());
  Expr first = is_compound(range) ? range->operands[0] : range;
  if (variable_of(first) == nullptr && first->type.is_pointer()) first = temporary(first, "range");
  const Expr place = element(first, use(index));
  const CXType given = clang_getCanonicalType(clang_getCursorType(parts[0]));
  ++loop_depth_;
  const Block body = block_of([&] {
    const bool refers =
        given.kind == CXType_LValueReference && type(clang_getPointeeType(given), cursor) == place->type;
    const CXType held = given.kind == CXType_LValueReference ? clang_getPointeeType(given) : given;
    bind(parts[0], refers ? place : temporary(convert(place, type(held, cursor)), variable_name(parts[0])));
    statement(parts[2]);
  });
  --loop_depth_;
  Variables locating = used(range);
  if (const Var array = is_compound(range) ? nullptr : base_variable(range)) locating.erase(array);
  if (!(locating & assigned(body)).empty()) throw Refusal(cursor, "this loop changes its own range");
  const Expr count =
      is_compound(range) ? convert(range->operands[1], int64_type()) : number(range->type.length);
  emit(counted_loop(index, count, body, line));
}

}  // namespace perceptile::translate::compiler
