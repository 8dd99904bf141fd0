#include "translate/tester/signature.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "translate/compound.hpp"
#include "translate/tester/copies.hpp"
#include "util/source_text.hpp"

namespace perceptile::translate {
namespace {

using testbed::function::Field;
using testbed::function::Scalar;

constexpr std::size_t max_parameters = 63;

std::optional<Scalar> scalar_for(CXType type) {
  if (type.kind == CXType_Enum) type = plain(clang_getEnumDeclIntegerType(clang_getTypeDeclaration(type)));
  if (type.kind == CXType_Bool) return Scalar::boolean;
  if (type.kind == CXType_Float) return Scalar::f32;
  if (type.kind == CXType_Double) return Scalar::f64;
  if (type.kind < CXType_Char_U || type.kind > CXType_LongLong) return {};
  const bool is_signed = type.kind >= CXType_Char_S;
  switch (clang_Type_getSizeOf(type)) {
    case 1:
      return is_signed ? Scalar::i8 : Scalar::u8;
    case 2:
      return is_signed ? Scalar::i16 : Scalar::u16;
    case 4:
      return is_signed ? Scalar::i32 : Scalar::u32;
    case 8:
      return is_signed ? Scalar::i64 : Scalar::u64;
    default:
      return {};
  }
}

/// Whether the type is made of numbers alone.
bool add_members(CXType type, std::int64_t offset, std::vector<Field>& members) {
  if (const auto scalar = scalar_for(type)) {
    members.push_back({offset, *scalar});
    return true;
  }
  if (const std::optional<CXType> part = complex_part(type))
    return add_members(*part, offset, members) &&
           add_members(*part, offset + clang_Type_getSizeOf(*part), members);
  if (type.kind == CXType_ConstantArray) {
    const CXType element = plain(clang_getArrayElementType(type));
    for (std::int64_t i = 0; i < clang_getArraySize(type); ++i) {
      if (!add_members(element, offset + i * clang_Type_getSizeOf(element), members)) return false;
    }
    return true;
  }
  const CXCursor record = clang_getTypeDeclaration(type);
  if (type.kind != CXType_Record || record.kind == CXCursor_UnionDecl) return false;
  const auto hides_members = [](CXCursor child) {
    return child.kind == CXCursor_CXXBaseSpecifier || clang_Cursor_isAnonymousRecordDecl(child) != 0;
  };
  // An instance of a template has fields, but no children.
  return std::ranges::none_of(children(record), hides_members) &&
         std::ranges::all_of(fields_of(type), [&](CXCursor field) {
           return clang_Cursor_isBitField(field) == 0 &&
                  add_members(plain(clang_getCursorType(field)),
                              offset + clang_Cursor_getOffsetOfField(field) / 8, members);
         });
}

testbed::function::Parameter describe_parameter(const Parameter& parameter, CXCursor function) {
  const CXType type =
      parameter.type.kind == CXType_Void ? type_behind(parameter.cursor, function) : parameter.type;
  if (type.kind == CXType_Void)
    return {.name = parameter.name, .is_array = true, .bytes = 1, .members = {{0, Scalar::u8}}};
  testbed::function::Parameter described{.name = parameter.name,
                                         .is_array = parameter.is_pointer,
                                         .bytes = clang_Type_getSizeOf(type),
                                         .members = {}};
  if (described.bytes <= 0 || described.bytes > testbed::function::max_element_bytes ||
      !add_members(type, 0, described.members) || described.members.empty() ||
      (!described.is_array && !scalar_for(type))) {
    throw Refusal(parameter.cursor,
                  fmt::format("the Tester cannot make values for {}, whose type is {}", parameter.name,
                              spelling(clang_getCursorType(parameter.cursor))));
  }
  return described;
}

}  // namespace

bool is_structure_of_numbers(CXType type) {
  std::vector<testbed::function::Field> members;
  return type.kind == CXType_Record && clang_Type_getSizeOf(type) <= testbed::function::max_element_bytes &&
         add_members(type, 0, members) && !members.empty();
}

std::string compilable(const Source& source, const std::string& text) {
  return source.prelude() + with_local_headers(text, source.options().path);
}

testbed::function::Function function_of(const Source& source) {
  testbed::function::Function function{.source = compilable(source, with_visible_copies(source)),
                                       .is_c = source.language() == Language::c,
                                       .name = source.name(),
                                       .callee = source.callee(),
                                       .parameters = {},
                                       .returns = source.result().kind != CXType_Void};
  for (const Parameter& parameter : source.parameters())
    function.parameters.push_back(describe_parameter(parameter, source.function()));
  if (function.parameters.size() > max_parameters)
    throw Refusal(source.function(), "it has over 63 parameters");
  if (function.returns) {
    const auto scalar = scalar_for(source.result());
    if (!scalar)
      throw Refusal(source.function(),
                    "the Tester cannot compare results of type " + spelling(source.result()));
    function.parameters.push_back(
        {.name = "result", .is_array = true, .bytes = size_of(*scalar), .members = {{0, *scalar}}});
  }
  if (std::ranges::none_of(function.parameters, &testbed::function::Parameter::is_array))
    throw Refusal(source.function(), "it has no effect: it takes no pointer and returns nothing");
  return function;
}

std::vector<CXCursor> functions_reached(const Source& source) {
  std::vector<CXCursor> reached{source.function()};
  for (std::size_t i = 0; i < reached.size(); ++i) {
    for_each_below(reached[i], [&](CXCursor cursor) {
      if (cursor.kind != CXCursor_CallExpr) return;
      const CXCursor callee = clang_getCursorDefinition(clang_getCursorReferenced(cursor));
      const auto is_it = [&](CXCursor other) { return clang_equalCursors(other, callee) != 0; };
      if ((callee.kind == CXCursor_FunctionDecl || callee.kind == CXCursor_CXXMethod) &&
          std::ranges::none_of(reached, is_it) &&
          clang_Location_isInSystemHeader(clang_getCursorLocation(callee)) == 0)
        reached.push_back(callee);
    });
  }
  return reached;
}

}  // namespace perceptile::translate
