#include "translate/tester/coverage.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <span>

#include "translate/tester/copies.hpp"
#include "translate/tester/signature.hpp"

namespace perceptile::translate {
namespace {

constexpr const char* branch_macro = R"(#ifdef __cplusplus
extern "C" void perceptile_take_branch(int);
#define PERCEPTILE_TAKE(number) (__builtin_is_constant_evaluated() ? (void)0 : perceptile_take_branch(number))
#else
void perceptile_take_branch(int);
#define PERCEPTILE_TAKE perceptile_take_branch
#endif
)";

bool computes_something(CXCursor statement) {
  const auto acts = [](CXCursor cursor) {
    const CXUnaryOperatorKind unary = clang_getCursorUnaryOperatorKind(cursor);
    const CXCursor callee = clang_getCursorReferenced(cursor);
    return clang_getCursorBinaryOperatorKind(cursor) >= CXBinaryOperator_Assign ||
           (unary >= CXUnaryOperator_PostInc && unary <= CXUnaryOperator_PreDec) ||
           (cursor.kind == CXCursor_ReturnStmt && !children(cursor).empty()) ||
           (cursor.kind == CXCursor_CallExpr &&
            (spelling(cursor).starts_with("mem") ||
             clang_Location_isInSystemHeader(clang_getCursorLocation(callee)) == 0));
  };
  bool found = acts(statement);
  for_each_below(statement, [&](CXCursor cursor) { found = found || acts(cursor); });
  return found;
}

class BranchInstrumenter {
 public:
  explicit BranchInstrumenter(const Source& source) : source_(source) {
    CXToken* tokens = nullptr;
    unsigned count = 0;
    file_ = clang_getFile(source.unit(), take(clang_getTranslationUnitSpelling(source.unit())).c_str());
    const auto at = [&](std::size_t offset) {
      return clang_getLocationForOffset(source.unit(), file_, offset);
    };
    clang_tokenize(source.unit(), clang_getRange(at(0), at(source.text().size())), &tokens, &count);
    for (const CXToken clang_token : std::span(tokens, count)) {
      if (clang_getTokenKind(clang_token) != CXToken_Comment)
        tokens_[offset_of(clang_getTokenLocation(source.unit(), clang_token))] =
            take(clang_getTokenSpelling(source.unit(), clang_token));
    }
    clang_disposeTokens(source.unit(), tokens, count);
  }

  InstrumentedSource run() && {
    for (const CXCursor function : functions_reached(source_))
      for_each_below(function, [&](CXCursor cursor) { visit(cursor); });
    return {branch_macro + compilable(source_, with_visible_copies(source_, insertions_)),
            std::move(branches_)};
  }

 private:
  using Token = std::map<unsigned, std::string>::const_iterator;

  [[nodiscard]] unsigned offset_of(CXSourceLocation location) const {
    CXFile file = nullptr;
    unsigned offset = 0;
    clang_getExpansionLocation(location, &file, nullptr, nullptr, &offset);
    return clang_File_isEqual(file, file_) != 0 ? offset : ~0U;
  }

  [[nodiscard]] Token first_token(CXCursor cursor) const {
    return tokens_.find(offset_of(clang_getRangeStart(clang_getCursorExtent(cursor))));
  }

  /// Whether `part` starts after `start`, and right after this text.
  [[nodiscard]] bool follows(Token start, CXCursor part, std::string_view text) const {
    const auto token = first_token(part);
    return token != tokens_.end() && token->first > start->first && std::prev(token)->second == text;
  }

  std::string add_branch(CXCursor at, bool computes) {
    branches_.push_back({line_of(at), computes});
    return fmt::format("PERCEPTILE_TAKE({})", branches_.size() - 1);
  }

  void mark_condition(Token first, const std::vector<CXCursor>& parts, bool gives_value) {
    const bool has_else = parts.size() > 2;
    const std::string yes = add_branch(parts[1], gives_value || computes_something(parts[1]));
    const std::string no =
        add_branch(parts[has_else ? 2 : 0], has_else && (gives_value || computes_something(parts[2])));
    insertions_[first->first] += "((";
    insertions_[std::prev(first_token(parts[1]))->first] += fmt::format(") ? ({}, 1) : ({}, 0))", yes, no);
  }

  void mark_statement(CXCursor statement) {
    if (statement.kind == CXCursor_DeclStmt) return;
    insertions_[first_token(statement)->first] +=
        fmt::format("if ({}, 0) {{}} else ", add_branch(statement, computes_something(statement)));
  }

  void visit(CXCursor cursor) {
    const auto start = first_token(cursor);
    const std::vector<CXCursor> parts = children(cursor);
    // A template's instances share their text.
    if (start == tokens_.end() || parts.empty() ||
        std::ranges::count(seen_, std::pair(start, cursor.kind)) > 0)
      return;
    const std::string& token = start->second;
    const std::size_t before = branches_.size();
    if (cursor.kind == CXCursor_IfStmt && token == "if" && std::next(start)->second == "(" &&
        clang_isExpression(parts[0].kind) != 0 && follows(start, parts[1], ")")) {
      mark_condition(std::next(start, 2), parts, false);
    } else if (cursor.kind == CXCursor_ConditionalOperator && follows(start, parts[1], "?")) {
      mark_condition(start, parts, true);
    } else if (clang_isStatement(cursor.kind) != 0 &&
               (((token == "for" || token == "while") && follows(start, parts.back(), ")")) ||
                ((token == "case" || token == "default") && follows(start, parts.back(), ":")))) {
      mark_statement(parts.back());
    }
    if (branches_.size() > before) seen_.emplace_back(start, cursor.kind);
  }

  const Source& source_;
  CXFile file_ = nullptr;
  std::map<unsigned, std::string> tokens_;
  Insertions insertions_;
  std::vector<std::pair<Token, CXCursorKind>> seen_;
  std::vector<Branch> branches_;
};

}  // namespace

InstrumentedSource instrument_branches(const Source& source) { return BranchInstrumenter(source).run(); }

}  // namespace perceptile::translate
