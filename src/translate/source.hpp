// One C or C++ text as libclang parsed it, and the function in it that is to be translated.
#pragma once

#include <clang-c/Index.h>

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "perceptile/error.hpp"

namespace perceptile::translate {

/// Why a function is not translated. `what()` is "line N: REASON", or the reason alone if the line is 0.
class Refusal : public Error {
 public:
  Refusal(int at_line, const std::string& why);
  Refusal(CXCursor at, const std::string& why);

  int line;
  std::string reason;
};

enum class Language { c, cxx };

struct SourceOptions {
  /// The file is not read. Its folder resolves `#include "..."`, and a name that ends in ".c" is tried as C
  /// before C++.
  std::filesystem::path path = "source.cpp";
  std::string function{};  ///< by default the one that no other calls, `main` aside
  std::vector<std::filesystem::path> include_folders{};
};

struct Parameter {
  std::string name;  ///< "argument_N" if it has none
  CXCursor cursor;
  bool is_pointer;  ///< true of arrays and references too
  bool is_const;    ///< whether a pointer's elements are const
  /// Canonical and unqualified: the value's type, or for a pointer its elements', below any array dimensions.
  CXType type;
};

class Source {
 public:
  /// Throws a Refusal if the text parses in neither language, or no single function can be chosen.
  explicit Source(std::string text, SourceOptions options = {});

  /// The text as it was given, and then the adapter if it needs one. Offsets and lines count from its start.
  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] const SourceOptions& options() const { return options_; }
  [[nodiscard]] Language language() const { return language_; }
  /// What the text needs before it, to compile with -std=gnu17 or -std=gnu++20.
  [[nodiscard]] const std::string& prelude() const { return prelude_; }
  [[nodiscard]] CXTranslationUnit unit() const { return unit_.get(); }

  /// The definition. For a template it is the instance for float, whose cursors have the template's extents.
  [[nodiscard]] CXCursor original() const { return original_; }
  /// That, or if it has compound parameters the adapter that takes their parts.
  [[nodiscard]] CXCursor function() const { return function_; }
  [[nodiscard]] bool is_adapted() const { return clang_equalCursors(function_, original_) == 0; }
  [[nodiscard]] std::string name() const;
  /// How code after the text names the function, as in "perceptile::reference::linear_forward<float>".
  [[nodiscard]] const std::string& callee() const { return callee_; }
  [[nodiscard]] std::vector<Parameter> parameters() const;
  /// Canonical and unqualified.
  [[nodiscard]] CXType result() const;

 private:
  /// One of Clang's errors. libclang gives a diagnostic no ID, so only its text tells its kind.
  struct Diagnostic {
    int line;
    std::string text;

    [[nodiscard]] bool is_missing_header() const { return text.ends_with("file not found"); }
    [[nodiscard]] bool quotes(std::string_view name) const;
    [[nodiscard]] Refusal refusal() const { return {line, "it does not parse: " + text}; }
  };

  std::vector<Diagnostic> parse(const std::string& appendix);
  std::vector<Diagnostic> parse_as(Language language);
  void choose_function();
  void add_adapter();

  std::string text_;
  SourceOptions options_;
  Language language_ = Language::cxx;
  std::string prelude_;
  std::string callee_;
  std::unique_ptr<void, void (*)(CXIndex)> index_;
  std::unique_ptr<CXTranslationUnitImpl, void (*)(CXTranslationUnit)> unit_;
  CXCursor function_ = clang_getNullCursor(), original_ = function_;
};

/// Copies `text`, and frees it.
std::string take(CXString text);
std::string spelling(CXCursor cursor);
std::string spelling(CXType type);
std::vector<CXCursor> children(CXCursor cursor);
/// Visits everything below `cursor`, parents first.
void for_each_below(CXCursor cursor, const std::function<void(CXCursor)>& visit);
/// For what a macro produced, the offset at which the macro is used.
unsigned offset_of(CXSourceLocation location);
/// For what a macro produced, the line that uses the macro.
int line_of(CXCursor cursor);
bool is_in_prelude(CXCursor cursor);
/// Canonical and unqualified.
CXType plain(CXType type);
bool is_any_array(CXType type);
/// The first arithmetic type to which the function converts a `void*` parameter's elements, or else void.
CXType type_behind(CXCursor parameter, CXCursor function);

}  // namespace perceptile::translate
