#include "translate/compound.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

namespace perceptile::translate {
namespace {

using Kind = Compound::Kind;

CXType pointee_of(CXType type) {
  return type.kind == CXType_IncompleteArray ? clang_getArrayElementType(type) : clang_getPointeeType(type);
}

bool is_pointer(CXType type) { return type.kind == CXType_Pointer || type.kind == CXType_IncompleteArray; }

bool holds_pointers(CXType record) {
  return record.kind == CXType_Record && std::ranges::any_of(fields_of(record), [](CXCursor field) {
           const CXType type = plain(clang_getCursorType(field));
           return type.kind == CXType_Pointer || holds_pointers(type);
         });
}

bool is_open_structure(CXType type) {
  const CXCursor declaration = clang_getTypeDeclaration(type);
  const auto is_plain_field = [](CXCursor field) {
    return clang_getCXXAccessSpecifier(field) <= CX_CXXPublic && !spelling(field).empty() &&
           !is_any_array(plain(clang_getCursorType(field)));
  };
  return type.kind == CXType_Record && declaration.kind != CXCursor_UnionDecl &&
         clang_Location_isInSystemHeader(clang_getCursorLocation(declaration)) == 0 &&
         std::ranges::all_of(fields_of(type), is_plain_field);
}

/// `depth` ends the descent into a structure that points to its own kind.
Compound classify(const std::string& name, CXType given, bool splits_values, int depth) {
  const CXType type = clang_getCanonicalType(given);
  const bool is_reference = type.kind == CXType_LValueReference;
  const CXType inner = is_reference || is_pointer(type) ? pointee_of(type) : type;
  if (is_pointer(type) && inner.kind == CXType_Pointer && pointee_of(inner).kind != CXType_Pointer &&
      plain(pointee_of(inner)).kind != CXType_Void)
    return {Kind::rows, name, pointee_of(inner)};
  if (const std::optional<CXType> element = is_reference ? vector_element(inner) : std::nullopt) {
    return {.kind = vector_element(*element) ? Kind::matrix : Kind::vector,
            .name = name,
            .type = inner,
            .is_referred_to = true};
  }
  const bool is_indirect = is_reference || is_pointer(type);
  if (!is_open_structure(plain(inner)) || (is_indirect && depth > 0) ||
      (!holds_pointers(plain(inner)) && (!splits_values || is_indirect)))
    return {Kind::simple, name, given};
  Compound structure{Kind::structure, name, plain(inner), is_pointer(type), is_reference};
  for (const CXCursor field : fields_of(plain(inner)))
    structure.fields.push_back(
        classify(name + "_" + spelling(field), clang_getCursorType(field), true, depth + 1));
  return structure;
}

std::string declaration_of(CXType type, const std::string& name) {
  const std::string spelled = spelling(clang_getCanonicalType(type));
  const std::size_t rank = spelled.find('[');
  if (spelled.find('(') != std::string::npos) return fmt::format("__typeof__({}) {}", spelled, name);
  return fmt::format("{} {}{}", spelled.substr(0, rank), name,
                     rank == std::string::npos ? "" : spelled.substr(rank));
}

class Adapter {
 public:
  /// Declares the parts, and returns the expression for the whole.
  std::string add(const Compound& compound) {
    const std::string& name = compound.name;
    const std::string type = spelling(compound.type);
    switch (compound.kind) {
      case Kind::simple:
        parameters.push_back(declaration_of(compound.type, name));
        return name;
      case Kind::rows:
        parameters.insert(parameters.end(),
                          {fmt::format("{}* {}", type, name), fmt::format("long {}_pitch", name)});
        return fmt::format("({0}**)perceptile_row_table({1}, {1} + 1 * {1}_pitch, 1, {2})", type, name,
                           tables++);
      case Kind::vector:
      case Kind::matrix:
        return add_vector(compound);
      case Kind::structure:
        break;
    }
    body += fmt::format("  {} {};\n", type, name);
    const std::vector<CXCursor> fields = fields_of(compound.type);
    for (std::size_t at = 0; at < fields.size(); ++at) {
      const std::string value = add(compound.fields[at]);
      body += fmt::format("  {}.{} = {};\n", name, spelling(fields[at]), value);
    }
    return (compound.is_pointed_to ? "&" : "") + name;
  }

  std::vector<std::string> parameters;
  std::string body, after_call;
  int tables = 0;

 private:
  /// The vector is the caller's array itself, in libstdc++'s layout, so that the oracle sees each access.
  std::string add_vector(const Compound& vector) {
    const std::string& name = vector.name;
    const std::string pointer = fmt::format(
        "{}{}*", clang_isConstQualifiedType(vector.type) != 0 ? "const " : "", spelling(elements_of(vector)));
    parameters.insert(parameters.end(), {pointer + " " + name, fmt::format("size_t {}_size", name)});
    body += fmt::format("  assert(static_cast<long>({}_size) >= 0);\n", name);
    std::string first = name;
    if (vector.kind == Kind::matrix) {
      parameters.push_back(fmt::format("size_t {}_columns", name));
      first += "_rows";
      body += fmt::format(
          "  assert(static_cast<long>({1}_columns) >= 0);\n"
          "  auto* {1}_rows = ({0}*)perceptile_row_table({1}, {1} + 1 * {1}_columns, 3, {2});\n",
          spelling(*vector_element(vector.type)), name, tables++);
    }
    // A string keeps its size where a vector keeps its end. Both have room to grow in place.
    const std::string end = is_standard(plain(vector.type), "vector") ? first + " + " : "(void*)";
    body +=
        fmt::format("  const void* {0}_ends[] = {{{1}, {2}{0}_size, {1} + (1L << 32)}};\n", name, first, end);
    std::string whole = fmt::format("reinterpret_cast<{}&>({}_ends)", spelling(vector.type), name);
    if (vector.is_resized) {
      parameters.push_back(fmt::format("size_t* __restrict {}_new_size", name));
      after_call += fmt::format("\n  *{}_new_size = {}.size();", name, whole);
    }
    return whole;
  }
};

}  // namespace

Compound compound_of(const std::string& name, CXType given, bool splits_values) {
  return classify(name, given, splits_values, 0);
}

Compound compound_of(const std::string& name, CXCursor parameter, CXCursor function) {
  Compound compound = compound_of(name, clang_getCursorType(parameter), true);
  compound.is_resized =
      compound.kind == Kind::vector && is_standard(plain(compound.type), "vector") &&
      calls_on(function, parameter, {"resize", "assign", "clear", "push_back", "emplace_back"});
  return compound;
}

bool calls_on(CXCursor function, CXCursor variable, std::initializer_list<std::string_view> methods) {
  bool found = false;
  for_each_below(function, [&](CXCursor cursor) {
    if (cursor.kind != CXCursor_MemberRefExpr || std::ranges::count(methods, spelling(cursor)) == 0) return;
    for (const CXCursor object : children(cursor))
      found = found || clang_equalCursors(clang_getCursorReferenced(object), variable) != 0;
  });
  return found;
}

bool is_standard(CXType type, std::string_view name) {
  return type.kind == CXType_Record && spelling(type).starts_with(fmt::format("std::{}<", name));
}

bool is_iterator(CXType type) { return spelling(plain(type)).starts_with("__gnu_cxx::__normal_iterator<"); }

std::optional<CXType> vector_element(CXType type) {
  if (!is_standard(plain(type), "vector") && !is_standard(plain(type), "basic_string")) return std::nullopt;
  const CXType element = clang_Type_getTemplateArgumentAsType(plain(type), 0);
  return element.kind == CXType_Bool ? std::nullopt : std::optional(element);
}

CXType elements_of(const Compound& compound) {
  if (compound.kind == Kind::rows) return compound.type;
  const CXType element = vector_element(compound.type).value();
  return compound.kind == Kind::matrix ? vector_element(element).value() : element;
}

std::vector<CXCursor> fields_of(CXType record) {
  std::vector<CXCursor> fields;
  const auto add = [](CXCursor field, CXClientData list) {
    static_cast<std::vector<CXCursor>*>(list)->push_back(field);
    return CXVisit_Continue;
  };
  clang_Type_visitFields(record, add, &fields);
  return fields;
}

std::optional<CXType> complex_part(CXType type) {
  type = plain(type);
  if (type.kind == CXType_Complex) return clang_getElementType(type);
  if (is_standard(type, "complex")) return clang_Type_getTemplateArgumentAsType(type, 0);
  return std::nullopt;
}

std::string adapter_for(CXCursor function, const std::string& callee, Language language) {
  Adapter adapter;
  std::vector<std::string> arguments;
  bool is_needed = false;
  for (int at = 0; at < clang_Cursor_getNumArguments(function); ++at) {
    const CXCursor parameter = clang_Cursor_getArgument(function, at);
    const std::string name =
        spelling(parameter).empty() ? fmt::format("argument_{}", at + 1) : spelling(parameter);
    const Compound compound = compound_of(name, parameter, function);
    is_needed = is_needed || compound.kind != Kind::simple;
    arguments.push_back(adapter.add(compound));
  }
  const CXType result = plain(clang_getCursorResultType(function));
  std::string result_type = spelling(result);
  std::string ending = fmt::format("{}({});", callee, fmt::join(arguments, ", "));
  if (const std::optional<CXType> element = vector_element(result)) {
    adapter.parameters.push_back(spelling(*element) + "* __restrict elements");
    ending = fmt::format("size_t count = 0;\n  for (const auto& one : {}) elements[count++] = one;",
                         ending.substr(0, ending.size() - 1));
    adapter.after_call += "\n  return count;";
    result_type = "size_t";
  } else if (result.kind == CXType_Record || result.kind == CXType_Complex) {
    // The oracle would not see a callee build its result in place.
    ending = fmt::format("{} whole = {}\n  *result = whole;", result_type, ending);
    adapter.parameters.push_back(std::exchange(result_type, "void") + "* result");
  } else if (!is_needed) {
    return "";
  } else if (result.kind != CXType_Void) {
    ending = fmt::format("{} perceptile_value = {}", result_type, ending);
    adapter.after_call += "\n  return perceptile_value;";
  }
  const std::string row_table =
      fmt::format("{}void* perceptile_row_table(const void*, const void*, int, int);\n",
                  language == Language::cxx ? "extern \"C\" " : "");
  return fmt::format("\n// The launcher takes this function's parameters.\n{}{} {}({}) {{\n{}  {}\n}}\n",
                     adapter.tables == 0 ? "" : row_table, result_type, adapter_name,
                     fmt::join(adapter.parameters, ", "), adapter.body, ending + adapter.after_call);
}

}  // namespace perceptile::translate
