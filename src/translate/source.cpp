#include "translate/source.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <string_view>
#include <utility>

#include "translate/compound.hpp"

namespace perceptile::translate {
namespace {

constexpr const char* prelude_path = "/perceptile/prelude.h";
constexpr std::string_view instance_name = "perceptile_instance";

constexpr std::string_view common_headers = R"(#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
)";

/// A name that sources often use without declaring it. The prelude declares it only after an error that names
/// it, since other sources do declare it.
struct ImplicitDeclaration {
  std::string_view name;
  std::string_view in_c;
  std::string_view in_cxx = in_c;
};

constexpr auto implicit_declarations = std::to_array<ImplicitDeclaration>({
    {"min", "#define min(a, b) ((b) < (a) ? (b) : (a))",
     "template <class A, class B> auto min(A a, B b) { return b < a ? b : a; }"},
    {"max", "#define max(a, b) ((a) < (b) ? (b) : (a))",
     "template <class A, class B> auto max(A a, B b) { return a < b ? b : a; }"},
    {"MIN", "#define MIN(a, b) ((b) < (a) ? (b) : (a))"},
    {"MAX", "#define MAX(a, b) ((a) < (b) ? (b) : (a))"},
    {"rsqrtf", "#define rsqrtf(x) (1 / sqrtf(x))"},
    {"rsqrt", "#define rsqrt(x) (1 / sqrt(x))"},
    {"TRUE", "#define TRUE 1"},
    {"FALSE", "#define FALSE 0"},
    {"uchar", "typedef unsigned char uchar;"},
    {"__host__", "#define __host__"},
    {"__device__", "#define __device__"},
    {"int2", "typedef struct { int x, y; } int2;"},
    {"float2", "typedef struct { float x, y; } float2;"},
    {"float3", "typedef struct { float x, y, z; } float3;"},
    {"float4", "typedef struct { float x, y, z, w; } float4;"},
    {"double2", "typedef struct { double x, y; } double2;"},
    {"uchar3", "typedef struct { unsigned char x, y, z; } uchar3;"},
    {"uchar4", "typedef struct { unsigned char x, y, z, w; } uchar4;"},
    {"swap", "", "#include <utility>\nusing std::swap;"},
    {"std", "", "#include <algorithm>\n#include <cstdint>\n#include <cstring>\n#include <limits>"},
});

bool is_array(CXType type) {
  return type.kind == CXType_ConstantArray || type.kind == CXType_IncompleteArray ||
         type.kind == CXType_VariableArray;
}

void collect_definitions(CXCursor scope, std::vector<CXCursor>& found) {
  for (const CXCursor child : children(scope)) {
    CXFile file = nullptr;
    clang_getExpansionLocation(clang_getCursorLocation(child), &file, nullptr, nullptr, nullptr);
    CXTranslationUnit unit = clang_Cursor_getTranslationUnit(child);
    if (file == nullptr || take(clang_getFileName(file)) != take(clang_getTranslationUnitSpelling(unit)))
      continue;
    if (child.kind == CXCursor_Namespace || child.kind == CXCursor_LinkageSpec)
      collect_definitions(child, found);
    const bool is_function = child.kind == CXCursor_FunctionDecl || child.kind == CXCursor_FunctionTemplate;
    if (is_function && clang_isCursorDefinition(child) != 0 && spelling(child) != "main")
      found.push_back(child);
  }
}

std::string qualified_name(CXCursor declaration) {
  std::string name = spelling(declaration);
  for (CXCursor scope = clang_getCursorSemanticParent(declaration); clang_isDeclaration(scope.kind) != 0;
       scope = clang_getCursorSemanticParent(scope)) {
    if (scope.kind == CXCursor_Namespace && clang_Cursor_isAnonymous(scope) == 0)
      name = spelling(scope) + "::" + name;
  }
  return name;
}

std::string names_of(const std::vector<CXCursor>& functions) {
  std::string names;
  for (const CXCursor function : functions) names += (names.empty() ? "" : ", ") + spelling(function);
  return names;
}

/// Within a template a call is not yet resolved, so calls are matched by name.
std::set<std::string> called_names(const std::vector<CXCursor>& functions) {
  std::set<std::string> called;
  for (const CXCursor function : functions) {
    for_each_below(function, [&](CXCursor cursor) {
      const bool names_function = cursor.kind == CXCursor_OverloadedDeclRef ||
                                  (cursor.kind == CXCursor_DeclRefExpr &&
                                   clang_getCursorReferenced(cursor).kind == CXCursor_FunctionDecl);
      if (names_function && spelling(cursor) != spelling(function)) called.insert(spelling(cursor));
    });
  }
  return called;
}

}  // namespace

Refusal::Refusal(int at_line, const std::string& why)
    : Error(at_line == 0 ? why : fmt::format("line {}: {}", at_line, why)), line(at_line), reason(why) {}

Refusal::Refusal(CXCursor at, const std::string& why) : Refusal(line_of(at), why) {}

bool Source::Diagnostic::quotes(std::string_view name) const {
  return text.find(fmt::format("'{}'", name)) != std::string::npos;
}

Source::Source(std::string text, SourceOptions options)
    : text_(std::move(text)),
      options_(std::move(options)),
      index_(clang_createIndex(0, 0), clang_disposeIndex),
      unit_(nullptr, clang_disposeTranslationUnit) {
  const bool c_first = options_.path.extension() == ".c";
  const std::vector<Diagnostic> first = parse_as(c_first ? Language::c : Language::cxx);
  if (!first.empty()) {
    const std::vector<Diagnostic> second = parse_as(c_first ? Language::cxx : Language::c);
    // The language with fewer errors is more likely the one that was meant. But a missing header, such as
    // <iostream> in C, stops the parse before its other errors.
    const auto weight = [](const std::vector<Diagnostic>& errors) {
      return std::pair(errors.back().is_missing_header(), errors.size());
    };
    if (!second.empty()) throw(weight(second) < weight(first) ? second : first).front().refusal();
  }
  choose_function();
  original_ = function_;
  add_adapter();
}

void Source::add_adapter() {
  const std::string adapter = adapter_for(original_, callee_, language_);
  if (adapter.empty()) return;
  const int line = line_of(original_);
  const std::string own_name = name();
  text_ += adapter;
  if (const std::vector<Diagnostic> errors = parse(""); !errors.empty())
    throw Refusal(line, "its parameters cannot be built from their parts: " + errors.front().text);
  function_ = children(clang_getTranslationUnitCursor(unit())).back();
  callee_ = adapter_name;
  for_each_below(function_, [&](CXCursor cursor) {
    if (cursor.kind == CXCursor_CallExpr && spelling(cursor) == own_name)
      original_ = clang_getCursorDefinition(clang_getCursorReferenced(cursor));
  });
}

std::vector<Source::Diagnostic> Source::parse_as(Language language) {
  language_ = language;
  prelude_ = common_headers;
  std::vector<Diagnostic> errors = parse("");
  for (const ImplicitDeclaration& implicit : implicit_declarations) {
    const std::string_view definition = language == Language::c ? implicit.in_c : implicit.in_cxx;
    const auto names_it = [&](const Diagnostic& error) { return error.quotes(implicit.name); };
    if (definition.empty() || std::ranges::none_of(errors, names_it)) continue;
    prelude_ += std::string(definition) + "\n";
    errors = parse("");
  }
  return errors;
}

std::vector<Source::Diagnostic> Source::parse(const std::string& appendix) {
  std::vector<const char*> arguments = {"-include", prelude_path, "-fno-spell-checking", "-ferror-limit=50"};
  arguments.push_back(
      "-D__NO_CTYPE");  // glibc then declares isdigit and its kin as functions, and not as macros
  if (language_ == Language::c) {
    arguments.insert(arguments.end(), {"-xc", "-std=gnu17", "-Wno-implicit-int"});
  } else {
    // g++ takes no parameter of variable length. The special functions are most of the time that <cmath>
    // takes.
    arguments.insert(arguments.end(), {"-xc++", "-std=gnu++20", "-Werror=vla-cxx-extension", "-Wno-register",
                                       "-Wno-c++11-narrowing", "-D_GLIBCXX_BITS_SPECFUN_H"});
  }
  for (const auto& folder : options_.include_folders)
    arguments.insert(arguments.end(), {"-I", folder.c_str()});
  const std::string path = std::filesystem::absolute(options_.path);
  const std::string whole = text_ + appendix;
  std::array<CXUnsavedFile, 2> files = {
      {{path.c_str(), whole.data(), whole.size()}, {prelude_path, prelude_.data(), prelude_.size()}}};
  unit_.reset(clang_parseTranslationUnit(index_.get(), path.c_str(), arguments.data(),
                                         static_cast<int>(arguments.size()), files.data(), files.size(), 0));
  if (!unit_) throw Refusal(0, "libclang cannot read the text");

  std::vector<Diagnostic> errors;
  for (unsigned number = 0; number < clang_getNumDiagnostics(unit()); ++number) {
    const std::unique_ptr<void, void (*)(CXDiagnostic)> diagnostic(clang_getDiagnostic(unit(), number),
                                                                   clang_disposeDiagnostic);
    if (clang_getDiagnosticSeverity(diagnostic.get()) < CXDiagnostic_Error) continue;
    unsigned line = 0;
    clang_getExpansionLocation(clang_getDiagnosticLocation(diagnostic.get()), nullptr, &line, nullptr,
                               nullptr);
    errors.push_back({static_cast<int>(line), take(clang_getDiagnosticSpelling(diagnostic.get()))});
  }
  return errors;
}

void Source::choose_function() {
  std::vector<CXCursor> defined;
  collect_definitions(clang_getTranslationUnitCursor(unit()), defined);
  if (defined.empty()) throw Refusal(0, "the text defines no function");
  const std::set<std::string> called = called_names(defined);
  const std::string& wanted = options_.function;
  std::vector<CXCursor> chosen = defined;
  std::erase_if(chosen, [&](CXCursor function) {
    if (wanted.empty()) return called.contains(spelling(function));
    return spelling(function) != wanted && qualified_name(function) != wanted;
  });
  if (chosen.empty() && !wanted.empty())
    throw Refusal(0, fmt::format("there is no function {}, only {}", wanted, names_of(defined)));
  if (chosen.size() > 1 && !wanted.empty()) throw Refusal(chosen[1], wanted + " is overloaded");
  if (chosen.size() != 1)
    throw Refusal(0, "name the function to translate: " + names_of(chosen.empty() ? defined : chosen));
  function_ = chosen.front();
  callee_ = qualified_name(function_);
  if (function_.kind != CXCursor_FunctionTemplate) return;

  const int line = line_of(function_);
  std::string arguments;
  for (const CXCursor child : children(function_)) {
    if (child.kind != CXCursor_TemplateTypeParameter) break;
    arguments += arguments.empty() ? "float" : ", float";
  }
  callee_ += "<" + arguments + ">";
  const std::vector<Diagnostic> errors = parse(fmt::format("\nauto* {} = &{};\n", instance_name, callee_));
  if (!errors.empty())
    throw Refusal(line, fmt::format("for {}, {}", callee_, errors.front().refusal().reason));
  for_each_below(children(clang_getTranslationUnitCursor(unit())).back(), [&](CXCursor cursor) {
    if (cursor.kind == CXCursor_DeclRefExpr) function_ = clang_getCursorReferenced(cursor);
  });
}

std::string Source::name() const { return spelling(original_); }

CXType Source::result() const { return plain(clang_getCursorResultType(function_)); }

std::vector<Parameter> Source::parameters() const {
  std::vector<Parameter> parameters;
  for (int number = 0; number < clang_Cursor_getNumArguments(function_); ++number) {
    const CXCursor cursor = clang_Cursor_getArgument(function_, number);
    CXType type = clang_getCanonicalType(clang_getCursorType(cursor));
    const bool points = type.kind == CXType_Pointer || type.kind == CXType_LValueReference;
    const bool is_pointer = points || is_array(type);
    if (points) type = clang_getPointeeType(type);
    // The qualifiers of an array's elements are kept on the array.
    bool is_const = clang_isConstQualifiedType(type) != 0;
    while (is_array(type)) {
      type = clang_getArrayElementType(type);
      is_const = is_const || clang_isConstQualifiedType(type) != 0;
    }
    const std::string name = spelling(cursor);
    parameters.push_back({.name = name.empty() ? fmt::format("argument_{}", number + 1) : name,
                          .cursor = cursor,
                          .is_pointer = is_pointer,
                          .is_const = is_const,
                          .type = plain(type)});
  }
  return parameters;
}

std::string take(CXString text) {
  const char* characters = clang_getCString(text);
  std::string copy = characters != nullptr ? characters : "";
  clang_disposeString(text);
  return copy;
}

std::string spelling(CXCursor cursor) { return take(clang_getCursorSpelling(cursor)); }

std::string spelling(CXType type) { return take(clang_getTypeSpelling(type)); }

std::vector<CXCursor> children(CXCursor cursor) {
  std::vector<CXCursor> found;
  const auto add = [](CXCursor child, CXCursor /*parent*/, CXClientData list) {
    static_cast<std::vector<CXCursor>*>(list)->push_back(child);
    return CXChildVisit_Continue;
  };
  clang_visitChildren(cursor, add, &found);
  return found;
}

void for_each_below(CXCursor cursor, const std::function<void(CXCursor)>& visit) {
  for (const CXCursor child : children(cursor)) {
    visit(child);
    for_each_below(child, visit);
  }
}

unsigned offset_of(CXSourceLocation location) {
  unsigned offset = 0;
  clang_getExpansionLocation(location, nullptr, nullptr, nullptr, &offset);
  return offset;
}

int line_of(CXCursor cursor) {
  unsigned line = 0;
  clang_getExpansionLocation(clang_getCursorLocation(cursor), nullptr, &line, nullptr, nullptr);
  return static_cast<int>(line);
}

bool is_any_array(CXType type) { return clang_getArrayElementType(type).kind != CXType_Invalid; }

bool is_in_prelude(CXCursor cursor) {
  CXFile file = nullptr;
  clang_getExpansionLocation(clang_getCursorLocation(cursor), &file, nullptr, nullptr, nullptr);
  return take(clang_getFileName(file)) == prelude_path;
}

CXType plain(CXType type) {
  return type.kind == CXType_Invalid ? type : clang_getUnqualifiedType(clang_getCanonicalType(type));
}

CXType type_behind(CXCursor parameter, CXCursor function) {
  const auto pointee_of = [](CXCursor pointer) {
    return plain(clang_getPointeeType(plain(clang_getCursorType(pointer))));
  };
  CXType found = pointee_of(parameter);
  for_each_below(function, [&](CXCursor cursor) {
    if (found.kind != CXType_Void || clang_isExpression(cursor.kind) == 0 ||
        clang_getPointeeType(plain(clang_getCursorType(cursor))).kind == CXType_Invalid)
      return;
    const CXType pointee = pointee_of(cursor);
    if (pointee.kind < CXType_Bool || pointee.kind > CXType_Double) return;
    for_each_below(cursor, [&](CXCursor below) {
      if (clang_equalCursors(clang_getCursorReferenced(below), parameter) != 0) found = pointee;
    });
  });
  return found;
}

}  // namespace perceptile::translate
