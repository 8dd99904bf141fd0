#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "translate/compiler/flow.hpp"
#include "translate/compiler/lowering.hpp"
#include "translate/compiler/support.hpp"

namespace perceptile::translate::compiler {
namespace {

constexpr int max_statements = 3000;
constexpr int max_loop_depth = 12;

/// The offsets of the semicolons between a statement's brackets. libclang does not say which parts are left
/// out.
std::vector<unsigned> semicolons_of(CXCursor statement, std::string_view keyword) {
  CXTranslationUnit unit = clang_Cursor_getTranslationUnit(statement);
  CXToken* tokens = nullptr;
  unsigned count = 0;
  clang_tokenize(unit, clang_getCursorExtent(statement), &tokens, &count);
  std::vector<unsigned> offsets;
  const bool is_written =
      count > 0 && take(clang_getTokenSpelling(unit, tokens[0])) == keyword &&
      offset_of(clang_getTokenLocation(unit, tokens[0])) == offset_of(clang_getCursorLocation(statement));
  for (unsigned at = 1, depth = 0; is_written && at < count; ++at) {
    const std::string text = take(clang_getTokenSpelling(unit, tokens[at]));
    if (text == "(") ++depth;
    if (text == ")" && --depth == 0) break;
    if (text == ";") offsets.push_back(offset_of(clang_getTokenLocation(unit, tokens[at])));
  }
  clang_disposeTokens(unit, tokens, count);
  return offsets;
}

bool only_assigns(const Block& block) {
  return std::ranges::all_of(
      block, [](const Statement& statement) { return statement.kind == Statement::Kind::assign; });
}

}  // namespace

std::vector<std::string> tokens_of(CXCursor cursor) {
  CXTranslationUnit unit = clang_Cursor_getTranslationUnit(cursor);
  CXToken* tokens = nullptr;
  unsigned count = 0;
  clang_tokenize(unit, clang_getCursorExtent(cursor), &tokens, &count);
  std::vector<std::string> words(count);
  for (unsigned at = 0; at < count; ++at) words[at] = take(clang_getTokenSpelling(unit, tokens[at]));
  clang_disposeTokens(unit, tokens, count);
  return words;
}

void Lowering::emit(Statement statement) {
  const Expr& target = statement.target;
  if (target && variable_of(target) == nullptr && !is(target, Node::Kind::element) &&
      !is(target, Node::Kind::field))
    throw Refusal(line_, "it changes a row pointer, or a whole structure that holds pointers");
  if (++nodes_ > max_statements) throw Refusal(line_, "the function is too long");
  statement.line = statement.line == 0 ? line_ : statement.line;
  block_.push_back(std::move(statement));
}

void Lowering::flush() { append(block_, std::exchange(pending_, {})); }

Block Lowering::block_of(const std::function<void()>& lower) {
  Block outer = std::exchange(block_, {});
  Block outer_pending = std::exchange(pending_, {});
  lower();
  flush();
  pending_ = std::move(outer_pending);
  return std::exchange(block_, std::move(outer));
}

Block Lowering::block_of(CXCursor cursor) {
  return block_of([&] { statement(cursor); });
}

void Lowering::statement(CXCursor cursor) {
  const int line = line_ = line_of(cursor);
  if (clang_isExpression(cursor.kind) != 0) return effect(cursor);
  const std::vector<CXCursor> parts = children(cursor);
  switch (cursor.kind) {
    case CXCursor_NullStmt:
      return;
    case CXCursor_UnexposedStmt:  // one with attributes
    case CXCursor_CompoundStmt:
      for (const CXCursor part : parts) statement(part);
      return;
    case CXCursor_DeclStmt:
      for (const CXCursor part : parts) declaration(part);
      return;
    case CXCursor_IfStmt: {
      if (!semicolons_of(cursor, "if").empty())
        throw Refusal(cursor, "an if with an initialiser is not supported");
      const Expr condition = full_expression(parts[0]);
      Block yes = block_of(parts[1]);
      Block no = parts.size() > 2 ? block_of(parts[2]) : Block{};
      if (const auto known = constant_value(condition)) return append(block_, *known != 0 ? yes : no);
      return emit(branch(condition, std::move(yes), std::move(no), line));
    }
    case CXCursor_ForStmt:
    case CXCursor_WhileStmt:
    case CXCursor_DoStmt:
      return loop(cursor);
    case CXCursor_CXXForRangeStmt:
      return range_loop(cursor);
    case CXCursor_SwitchStmt:
      return cases(cursor);
    case CXCursor_BreakStmt:
      return emit({Statement::Kind::jump_break});
    case CXCursor_ContinueStmt:
      return emit({Statement::Kind::jump_continue});
    case CXCursor_ReturnStmt: {
      if (elements_ != nullptr && callers_.size() == 1) return return_vector(value(parts.at(0)));
      const Type result = result_type();
      const bool gives = !parts.empty() && result.kind != Type::Kind::none;
      if (!parts.empty() && !gives) effect(parts[0]);
      const Expr returned = gives ? convert(full_expression(parts[0]), result) : nullptr;
      report_sizes();
      return emit(return_of(returned));
    }
    default:
      throw Refusal(cursor, fmt::format("this statement ({}) is not supported",
                                        take(clang_getCursorKindSpelling(cursor.kind))));
  }
}

/// A lambda is inlined where it is called, which is right for a capture by reference.
void Lowering::note_captures(CXCursor lambda) {
  const std::vector<std::string> words = tokens_of(lambda);
  if (lambda.kind != CXCursor_LambdaExpr || words.size() < 3)
    throw Refusal(lambda, "this lambda is not supported");
  if (words[1] == "&" && words[2] == "]") return;
  for_each_below(lambda, [&](CXCursor cursor) {
    const Binding* bound =
        cursor.kind == CXCursor_DeclRefExpr ? binding(clang_getCursorReferenced(cursor)) : nullptr;
    if (bound == nullptr) return;
    if (is(bound->place, Node::Kind::element))
      throw Refusal(cursor, "a lambda may have copied this reference's value");
    frozen_ = std::move(frozen_) | used(bound->place);
  });
}

std::string variable_name(CXCursor declaration) {
  return declaration.kind == CXCursor_VarDecl ? spelling(declaration) : "whole";
}

void Lowering::bind(CXCursor declaration, const Expr& place) {
  bindings_.push_back({declaration, place});
  std::size_t number = 0;
  for (const CXCursor part :
       declaration.kind == CXCursor_VarDecl ? std::vector<CXCursor>{} : children(declaration)) {
    if (part.kind != CXCursor_UnexposedDecl) continue;
    const bool is_array = place->type.length == 1 && field(place, 0)->type.is_array();
    bindings_.push_back(
        {part, is_array ? element(field(place, 0), compiler::number(static_cast<int64_t>(number++)))
                        : field(place, number++)});
  }
}

bool Lowering::is_only_read(CXCursor variable) const {
  const auto names_it = [&](CXCursor cursor) {
    return cursor.kind == CXCursor_DeclRefExpr &&
           clang_equalCursors(clang_getCursorReferenced(cursor), variable) != 0;
  };
  int other_uses = 0;
  for_each_below(callers_.back(), [&](CXCursor cursor) {
    // A read is an implicit conversion.
    const bool reads =
        cursor.kind == CXCursor_UnexposedExpr && std::ranges::any_of(children(cursor), names_it);
    other_uses += names_it(cursor) ? 1 : reads ? -1 : 0;
  });
  return other_uses == 0;
}

void Lowering::declaration(CXCursor cursor) {
  // A structured binding is not exposed.
  if (cursor.kind != CXCursor_VarDecl && clang_Cursor_isNull(clang_Cursor_getVarDeclInitializer(cursor)) != 0)
    return;
  const CXType given = clang_getCanonicalType(clang_getCursorType(cursor));
  // Like globals, these are lowered where they are used.
  if (clang_Cursor_hasVarDeclGlobalStorage(cursor) != 0) return;
  const CXCursor initialiser = clang_Cursor_getVarDeclInitializer(cursor);
  if (is_lambda(given)) return note_captures(unwrapped(initialiser));
  if (declare_compound(cursor)) return flush();
  if (const CXCursor text = unwrapped(initialiser);
      text.kind == CXCursor_StringLiteral && is_only_read(cursor) &&
      clang_isConstQualifiedType(given.kind == CXType_Pointer ? clang_getPointeeType(given) : given) != 0)
    return bind(cursor, characters(text));
  if (given.kind == CXType_LValueReference) {
    Expr place = value(initialiser);
    const bool is_place = is(place, Node::Kind::element) || is(place, Node::Kind::field);
    // A vector's size is a variable here, but its method returns a copy.
    const bool is_copy = unwrapped(initialiser).kind == CXCursor_CallExpr && place->type.is_number();
    if (variable_of(place) == nullptr || is_copy)
      place = is_place ? element(temporary(pointer_at(place), variable_name(cursor)))
                       : temporary(place, variable_name(cursor));
    bind(cursor, place);
    return flush();
  }
  const Expr variable =
      use(program_.declare(variable_name(cursor), type(clang_getCursorType(cursor), cursor)));
  bind(cursor, variable);
  emit({.kind = Statement::Kind::undefine, .target = variable});
  const bool is_left_alone = clang_Cursor_isNull(initialiser) != 0 ||
                             (clang_CXXMethod_isDefaulted(clang_getCursorReferenced(initialiser)) != 0 &&
                              !is_complex(variable->type) && clang_Cursor_getNumArguments(initialiser) == 0 &&
                              children(initialiser).empty());
  if (is_left_alone || (variable->type.is_array() && initialiser.kind == CXCursor_CallExpr))
    return refuse_unseen_constructors(given, cursor);
  const Expr initial = initial_value(initialiser);
  emit(assign(variable, initial));
  if (variable->type.bytes >= 4 && variable->type.is_integral() && is_only_read(cursor))
    initialisers_[variable_of(variable)] = initial;
  flush();
}

void Lowering::loop(CXCursor cursor) {
  std::vector<CXCursor> parts = children(cursor);
  Statement lowered{
      .kind = Statement::Kind::loop, .line = line_, .is_do_while = cursor.kind == CXCursor_DoStmt};
  const CXCursor body = lowered.is_do_while ? parts.front() : parts.back();
  parts.erase(lowered.is_do_while ? parts.begin() : parts.end() - 1);
  std::array<std::optional<CXCursor>, 3> header;  // the initialiser, the test and the step
  if (cursor.kind != CXCursor_ForStmt) {
    header[1] = parts.front();
  } else if (parts.size() == 3) {
    header = {parts[0], parts[1], parts[2]};
  } else {
    const std::vector<unsigned> ends = semicolons_of(cursor, "for");
    if (ends.size() != 2) throw Refusal(cursor, "a macro's loop must have all three of its parts");
    for (const CXCursor part : parts)
      header[std::ranges::lower_bound(ends, offset_of(clang_getCursorLocation(part))) - ends.begin()] = part;
  }
  if (header[0]) statement(*header[0]);

  if (++loop_depth_ > max_loop_depth) throw Refusal(cursor, "the loops are nested too deeply");
  Block after_test;
  Block before_test = block_of([&] {
    if (header[1]) lowered.value = value(*header[1]);
    after_test = std::exchange(pending_, {});
  });
  const bool never_holds = lowered.value && constant_value(lowered.value) == 0;
  const bool always_holds = lowered.value && constant_value(lowered.value).value_or(0) != 0;
  const bool runs_once = lowered.is_do_while && never_holds;
  loop_depth_ -= runs_once ? 1 : 0;
  lowered.body = block_of(body);
  if (header[2]) lowered.other = block_of(*header[2]);
  loop_depth_ -= runs_once ? 0 : 1;
  if (!only_assigns(lowered.other)) throw Refusal(cursor, "the loop's step is more than assignments");
  if (always_holds && !lowered.is_do_while) lowered.value = nullptr;
  const bool skips = jumps(lowered.body, Statement::Kind::jump_continue);
  const bool leaves = jumps(lowered.body, Statement::Kind::jump_break);
  if (runs_once && !skips)
    return append(block_, without_jumps(lowered.body, Statement::Kind::jump_break, nullptr, program_));
  if (before_test.empty() && after_test.empty()) return emit(std::move(lowered));

  if (before_test.empty() && !lowered.is_do_while && !leaves) {
    lowered.body.insert(lowered.body.begin(), after_test.begin(), after_test.end());
    emit(std::move(lowered));
    return append(block_, after_test);
  }
  if (lowered.is_do_while && !skips && after_test.empty()) {
    append(lowered.body, before_test);
    return emit(std::move(lowered));
  }
  if (lowered.is_do_while && skips)
    throw Refusal(cursor, "the loop has both a continue and a test with effects");
  const Expr goes_on = use(program_.declare("goes_on", bool_type()));
  before_test.push_back(assign(goes_on, lowered.value ? lowered.value : number(1), lowered.line));
  append(before_test, after_test);
  before_test.push_back(
      branch(negation(goes_on), {{Statement::Kind::jump_break, lowered.line}}, {}, lowered.line));
  lowered.body.insert(lowered.is_do_while ? lowered.body.end() : lowered.body.begin(), before_test.begin(),
                      before_test.end());
  lowered.value = nullptr;
  lowered.is_do_while = false;
  emit(std::move(lowered));
}

void Lowering::cases(CXCursor cursor) {
  struct Label {
    Expr matches;  ///< null for the default
    std::size_t start;
  };
  const int line = line_;
  const std::vector<CXCursor> parts = children(cursor);
  if (parts.size() != 2 || parts[1].kind != CXCursor_CompoundStmt)
    throw Refusal(cursor, "this form of switch is not supported");
  const Expr selector = full_expression(parts[0]);
  std::vector<Label> labels;
  const Block all = block_of([&] {
    for (CXCursor part : children(parts[1])) {
      for (; part.kind == CXCursor_CaseStmt || part.kind == CXCursor_DefaultStmt;
           part = children(part).back()) {
        if (children(part).size() > 2) throw Refusal(part, "ranges of cases are not supported");
        const Expr matches =
            part.kind == CXCursor_CaseStmt ? binary(selector, "==", value(children(part)[0])) : nullptr;
        if (matches && !labels.empty() && labels.back().matches && labels.back().start == block_.size()) {
          labels.back().matches = binary(labels.back().matches, "||", matches);
        } else {
          labels.push_back({matches, block_.size()});
        }
      }
      statement(part);
    }
  });
  const auto from = [&](const Label& label) {
    Block rest(all.begin() + static_cast<std::ptrdiff_t>(label.start), all.end());
    const auto end = std::ranges::find_if(
        rest, [](const Statement& statement) { return statement.kind >= Statement::Kind::jump_break; });
    if (end != rest.end()) rest.erase(end + 1, rest.end());
    return without_jumps(rest, Statement::Kind::jump_break, nullptr, program_);
  };
  const auto fallback = std::ranges::find(labels, nullptr, &Label::matches);
  Block chain = fallback != labels.end() ? from(*fallback) : Block{};
  for (auto label = labels.rbegin(); label != labels.rend(); ++label) {
    if (label->matches) chain = {branch(label->matches, from(*label), std::move(chain), line)};
  }
  append(block_, chain);
}

}  // namespace perceptile::translate::compiler
