#include "translate/tester/copies.hpp"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "translate/tester/signature.hpp"

namespace perceptile::translate {
namespace {

using Span = std::pair<unsigned, unsigned>;

Span span_of(CXCursor cursor) {
  const CXSourceRange extent = clang_getCursorExtent(cursor);
  return {offset_of(clang_getRangeStart(extent)), offset_of(clang_getRangeEnd(extent))};
}

bool is_in_text(CXCursor cursor) {
  const CXSourceRange extent = clang_getCursorExtent(cursor);
  return clang_Location_isFromMainFile(clang_getRangeStart(extent)) != 0 &&
         clang_Location_isFromMainFile(clang_getRangeEnd(extent)) != 0;
}

/// Without parentheses, and the conversions and copies that nobody wrote.
CXCursor as_written(CXCursor expression) {
  const std::vector<CXCursor> parts = children(expression);
  const bool is_wrapper = parts.size() == 1 &&
                          (expression.kind == CXCursor_ParenExpr || span_of(parts[0]) == span_of(expression));
  return is_wrapper ? as_written(parts[0]) : expression;
}

/// The arguments of a call that are not passed by reference.
std::vector<CXCursor> passed_by_value(CXCursor call) {
  const CXType callee = clang_getCursorType(clang_getCursorReferenced(call));
  const int count = clang_Cursor_getNumArguments(call);
  // The object of a member operator is an argument, but no parameter.
  const int skipped = spelling(call).starts_with("operator") ? count - clang_getNumArgTypes(callee) : 0;
  std::vector<CXCursor> values;
  for (int at = std::max(skipped, 0); at < count; ++at) {
    if (plain(clang_getArgType(callee, at - skipped)).kind == CXType_Record)
      values.push_back(clang_Cursor_getArgument(call, at));
  }
  return values;
}

void add_copy(CXCursor expression, std::set<Span>& copied) {
  const CXCursor written = as_written(expression);
  if (written.kind == CXCursor_ConditionalOperator) {
    for (const CXCursor choice : children(written) | std::views::drop(1)) add_copy(choice, copied);
  } else if (written.kind != CXCursor_InitListExpr && is_in_text(written) &&
             is_structure_of_numbers(plain(clang_getCursorType(written)))) {
    copied.insert(span_of(written));
  }
}

std::set<Span> spans_to_copy(const Source& source) {
  std::set<Span> copied;
  const auto visit = [&](CXCursor cursor) {
    const bool is_call = cursor.kind == CXCursor_CallExpr;
    std::vector<CXCursor> values = is_call ? passed_by_value(cursor) : std::vector<CXCursor>{};
    if (is_call ? spelling(cursor) == "operator="
                : clang_getCursorBinaryOperatorKind(cursor) == CXBinaryOperator_Assign)
      values.push_back(children(cursor).back());
    for (const CXCursor value : values) {
      // All that a macro produces has one span.
      if (span_of(value) != span_of(cursor)) add_copy(value, copied);
    }
  };
  for (const CXCursor function : functions_reached(source)) for_each_below(function, visit);
  return copied;
}

}  // namespace

std::string with_visible_copies(const Source& source, Insertions insertions) {
  std::string text = source.text();
  for (const auto& [start, end] : spans_to_copy(source)) {
    if (start >= end || text[start] == '{') continue;
    insertions[start] +=
        source.language() == Language::c ? "({ __auto_type perceptile_copy = " : "({ auto perceptile_copy = ";
    insertions[end].insert(0, "; perceptile_copy; })");
  }
  for (const auto& [offset, inserted] : insertions | std::views::reverse) text.insert(offset, inserted);
  return text;
}

}  // namespace perceptile::translate
