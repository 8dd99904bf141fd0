// From Clang's types to the IR's.
#include <fmt/format.h>

#include <algorithm>

#include "translate/compiler/lowering.hpp"
#include "translate/compiler/support.hpp"

namespace perceptile::translate::compiler {

void refuse_unseen_constructors(CXType given, CXCursor at) {
  const auto is_constructed = [](CXCursor field) {
    const CXType part = clang_getCursorType(field);
    // An array's length is one of its operands.
    const auto is_initialiser = [&](CXCursor operand) {
      return !is_any_array(part) || is_any_array(clang_getCursorType(operand));
    };
    return (clang_isPODType(part) == 0 && !complex_part(part)) ||
           std::ranges::any_of(operands_of(field), is_initialiser);
  };
  const CXType whole = plain(given);
  if (is_any_array(whole) ? clang_isPODType(whole) == 0
                          : std::ranges::any_of(fields_of(whole), is_constructed))
    throw Refusal(at, "it runs constructors that are not written out here");
}

Type Lowering::type(CXType given, CXCursor at) {
  const CXType canonical = plain(given);
  if (const std::optional<CXType> part = complex_part(canonical)) return complex_type(*part, at);
  if (is_iterator(canonical)) return type(clang_Type_getTemplateArgumentAsType(canonical, 0), at);
  const auto whole = [&](const char* name, bool is_signed) {
    return Type{.kind = Type::Kind::integer,
                .name = name,
                .bytes = clang_Type_getSizeOf(canonical),
                .is_signed = is_signed};
  };
  switch (canonical.kind) {
      // clang-format off
    case CXType_Void: return {};
    case CXType_Bool: return bool_type();
    case CXType_Char_S: return whole("char", true);
    case CXType_Char_U: return whole("char", false);
    case CXType_SChar: return whole("signed char", true);
    case CXType_UChar: return whole("unsigned char", false);
    case CXType_Short: return whole("short", true);
    case CXType_UShort: return whole("unsigned short", false);
    case CXType_Int: return int_type();
    case CXType_UInt: return whole("unsigned", false);
    case CXType_Long: return int64_type();
    case CXType_ULong: return whole("size_t", false);
    case CXType_LongLong: return whole("long long", true);
    case CXType_ULongLong: return whole("unsigned long long", false);
    case CXType_Float: return float_type();
    case CXType_Double: return double_type();
    case CXType_Enum: return type(clang_getEnumDeclIntegerType(clang_getTypeDeclaration(canonical)), at);
    case CXType_Record: return record(canonical, at);
    // clang-format on
    case CXType_ConstantArray: {
      const Type inner = type(clang_getArrayElementType(canonical), at);
      if (inner.is_pointer()) throw Refusal(at, "arrays of pointers are not supported");
      return {.kind = Type::Kind::array,
              .name = inner.name,
              .bytes = clang_Type_getSizeOf(canonical),
              .element = std::make_shared<Type>(inner),
              .length = clang_getArraySize(canonical)};
    }
    case CXType_Pointer: {
      const CXType pointee = clang_getPointeeType(canonical);
      const Type inner = type(pointee, at);
      if (inner.is_pointer())
        throw Refusal(at, "only a parameter may point to pointers, and only by subscripts");
      if (inner.is_array()) throw Refusal(at, "only a parameter may point to arrays");
      return pointer_to(inner, clang_isConstQualifiedType(pointee) != 0);
    }
    default:
      throw Refusal(at, fmt::format("the type {} is not supported", spelling(given)));
  }
}

Type Lowering::record(CXType given, CXCursor at) {
  for (const auto& [known, lowered] : records_) {
    if (clang_equalTypes(known, given) != 0) return lowered;
  }
  const CXCursor definition = clang_getTypeDeclaration(given);
  const Refusal refusal(at, fmt::format("the type {} is not a plain structure of numbers", spelling(given)));
  const std::vector<CXCursor> fields = fields_of(given);
  // Methods and constructors are lowered where they are called, but nothing may happen unseen.
  const auto acts_unseen = [](CXCursor member) {
    const bool is_special = member.kind == CXCursor_Destructor ||
                            clang_CXXConstructor_isCopyConstructor(member) != 0 ||
                            clang_CXXConstructor_isMoveConstructor(member) != 0;
    return member.kind == CXCursor_CXXBaseSpecifier ||
           (is_special && clang_CXXMethod_isDefaulted(member) == 0);
  };
  const bool is_from_library = clang_Location_isInSystemHeader(clang_getCursorLocation(definition)) != 0;
  if (fields.empty() ||
      (clang_isPODType(given) == 0 && (is_from_library || children(definition).empty() ||
                                       std::ranges::any_of(children(definition), acts_unseen))))
    throw Refusal(refusal);

  Record lowered{unreserved(spelling(definition)), {}, definition.kind == CXCursor_UnionDecl};
  if (clang_Cursor_isAnonymous(definition) != 0) lowered.name = "Record";
  while (std::ranges::count(program_.records, lowered.name, &Record::name) > 0) lowered.name += "_";
  int64_t end = 0;
  int64_t alignment = 1;
  for (const CXCursor field : fields) {
    const CXType field_type = plain(clang_getCursorType(field));
    if (field_type.kind == CXType_Pointer || clang_Cursor_isBitField(field) != 0) throw Refusal(refusal);
    lowered.fields.emplace_back(unreserved(spelling(field)), type(field_type, at));
    const int64_t field_alignment = clang_Type_getAlignOf(field_type);
    const int64_t offset =
        lowered.is_union ? 0 : (end + field_alignment - 1) / field_alignment * field_alignment;
    if (clang_Cursor_getOffsetOfField(field) != 8 * offset) throw Refusal(refusal);
    end = std::max<int64_t>(end, offset + clang_Type_getSizeOf(field_type));
    alignment = std::max(alignment, field_alignment);
  }
  const int64_t bytes = clang_Type_getSizeOf(given);
  if (bytes != (end + alignment - 1) / alignment * alignment) throw Refusal(refusal);
  program_.records.push_back(lowered);
  return records_
      .emplace_back(
          given,
          Type{
              .kind = Type::Kind::record, .name = lowered.name, .bytes = bytes, .length = std::ssize(fields)})
      .second;
}

}  // namespace perceptile::translate::compiler
