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

unsigned offset_of(CXSourceLocation location) {
  unsigned offset = 0;
  clang_getExpansionLocation(location, nullptr, nullptr, nullptr, &offset);
  return offset;
}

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

bool is_any_array(CXType type) { return clang_getArrayElementType(type).kind != CXType_Invalid; }

bool only_assigns(const Block& block) {
  return std::ranges::all_of(
      block, [](const Statement& statement) { return statement.kind == Statement::Kind::assign; });
}

}  // namespace

Type Lowering::type(CXType given, CXCursor at) {
  const CXType canonical = plain(given);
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
      if (inner.is_pointer()) throw Refusal(at, "pointers to pointers are not supported");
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
  std::vector<CXCursor> fields;
  const auto add = [](CXCursor field, CXClientData list) {
    static_cast<std::vector<CXCursor>*>(list)->push_back(field);
    return CXVisit_Continue;
  };
  clang_Type_visitFields(given, add, &fields);
  if (definition.kind == CXCursor_UnionDecl || clang_isPODType(given) == 0 || fields.empty())
    throw Refusal(refusal);

  Record lowered{unreserved(spelling(definition)), {}};
  if (clang_Cursor_isAnonymous(definition) != 0) lowered.name = "Record";
  while (std::ranges::count(program_.records, lowered.name, &Record::name) > 0) lowered.name += "_";
  int64_t end = 0;
  int64_t alignment = 1;
  for (const CXCursor field : fields) {
    const CXType field_type = plain(clang_getCursorType(field));
    if (field_type.kind == CXType_Pointer || clang_Cursor_isBitField(field) != 0) throw Refusal(refusal);
    lowered.fields.emplace_back(unreserved(spelling(field)), type(field_type, at));
    const int64_t field_alignment = clang_Type_getAlignOf(field_type);
    const int64_t offset = (end + field_alignment - 1) / field_alignment * field_alignment;
    if (clang_Cursor_getOffsetOfField(field) != 8 * offset) throw Refusal(refusal);
    end = offset + clang_Type_getSizeOf(field_type);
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

Var Lowering::parameter(CXCursor declaration, bool is_entry) {
  const std::string written = spelling(declaration).empty() ? "unused" : spelling(declaration);
  const CXType given = clang_getCanonicalType(clang_getCursorType(declaration));
  const bool is_reference = given.kind == CXType_LValueReference;
  Binding bound{declaration, nullptr};
  CXType inner = is_any_array(given) ? clang_getArrayElementType(given) : clang_getPointeeType(given);
  if (is_reference && is_any_array(inner))
    throw Refusal(declaration, "references to arrays are not supported");
  if (inner.kind == CXType_Invalid || (is_reference && !is_entry && clang_isConstQualifiedType(inner) != 0)) {
    bound.place = use(program_.declare(written, type(is_reference ? inner : given, declaration)));
    return variable_of(bindings_.emplace_back(bound).place);
  }

  // The lengths as written come innermost first.
  std::vector<CXCursor> lengths = children(declaration);
  std::erase_if(lengths, [](CXCursor child) { return clang_isExpression(child.kind) == 0; });
  std::vector<CXType> rows;
  bool is_const = is_any_array(given) && clang_isConstQualifiedType(given) != 0;
  for (; is_any_array(inner); inner = clang_getArrayElementType(inner)) {
    rows.insert(rows.begin(), inner);
    is_const = is_const || clang_isConstQualifiedType(inner) != 0;
  }
  for (std::size_t at = 0; at < rows.size(); ++at) {
    const bool is_fixed = rows[at].kind == CXType_ConstantArray;
    if (!is_fixed && lengths.size() < rows.size())
      throw Refusal(declaration, fmt::format("the lengths of {} are not written out", written));
    bound.row_lengths.insert(bound.row_lengths.begin(),
                             is_fixed ? number(clang_getArraySize(rows[at])) : full_expression(lengths[at]));
  }
  const bool is_erased = is_entry && plain(inner).kind == CXType_Void;
  const Type pointee = type(is_erased ? type_behind(declaration, callers_.back()) : inner, declaration);
  if (pointee.is_pointer()) throw Refusal(declaration, "pointers to pointers are not supported");
  const Var pointer =
      program_.declare(written, pointer_to(pointee, is_const || clang_isConstQualifiedType(inner) != 0));
  bound.place = is_reference ? element(use(pointer)) : use(pointer);
  bindings_.push_back(bound);
  return pointer;
}

Function Lowering::function(CXCursor definition) {
  const auto is_it = [&](CXCursor caller) { return clang_equalCursors(caller, definition) != 0; };
  if (std::ranges::any_of(callers_, is_it)) throw Refusal(line_, spelling(definition) + " is recursive");
  if (clang_Cursor_isVariadic(definition) != 0)
    throw Refusal(definition, "variable arguments are not supported");
  const bool is_entry = callers_.empty();
  callers_.push_back(definition);
  const int line = line_;
  const std::size_t first_binding = bindings_.size();
  Function lowered{.name = spelling(definition),
                   .result = type(clang_getCursorResultType(definition), definition)};
  if (lowered.result.is_pointer()) throw Refusal(definition, lowered.name + " returns a pointer");
  lowered.body = block_of([&] {
    for (int at = 0; at < clang_Cursor_getNumArguments(definition); ++at)
      lowered.parameters.push_back(parameter(clang_Cursor_getArgument(definition, at), is_entry));
    statement(children(definition).back());
  });
  for (std::size_t at = first_binding; at < bindings_.size(); ++at) {
    for (const Expr& length : bindings_[at].row_lengths) {
      if (touches_memory(length) || !(used(length) & assigned(lowered.body)).empty())
        throw Refusal(bindings_[at].declaration, "the length of this array's rows may change");
    }
  }
  callers_.pop_back();
  line_ = line;
  return lowered;
}

void Lowering::emit(Statement statement) {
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
    case CXCursor_SwitchStmt:
      return cases(cursor);
    case CXCursor_BreakStmt:
      return emit({Statement::Kind::jump_break});
    case CXCursor_ContinueStmt:
      return emit({Statement::Kind::jump_continue});
    case CXCursor_ReturnStmt: {
      const Type result = type(clang_getCursorResultType(callers_.back()), cursor);
      const bool gives = !parts.empty() && result.kind != Type::Kind::none;
      if (!parts.empty() && !gives) effect(parts[0]);
      return emit({.kind = Statement::Kind::jump_return,
                   .value = gives ? convert(full_expression(parts[0]), result) : nullptr});
    }
    default:
      throw Refusal(cursor, fmt::format("this statement ({}) is not supported",
                                        take(clang_getCursorKindSpelling(cursor.kind))));
  }
}

void Lowering::declaration(CXCursor cursor) {
  if (cursor.kind != CXCursor_VarDecl) return;
  const CXType given = clang_getCanonicalType(clang_getCursorType(cursor));
  // Like globals, these are lowered where they are used.
  if (clang_Cursor_hasVarDeclGlobalStorage(cursor) != 0) return;
  const CXCursor initialiser = clang_Cursor_getVarDeclInitializer(cursor);
  if (given.kind == CXType_LValueReference) {
    Expr place = value(initialiser);
    const bool is_place = is(place, Node::Kind::element) || is(place, Node::Kind::field);
    if (variable_of(place) == nullptr)
      place = is_place ? element(temporary(pointer_at(place), spelling(cursor)))
                       : temporary(place, spelling(cursor));
    bindings_.push_back({cursor, place});
    return flush();
  }
  const Expr variable = use(program_.declare(spelling(cursor), type(clang_getCursorType(cursor), cursor)));
  bindings_.push_back({cursor, variable});
  emit({.kind = Statement::Kind::undefine, .target = variable});
  const bool is_left_alone =
      clang_Cursor_isNull(initialiser) != 0 ||
      (clang_getCursorReferenced(initialiser).kind == CXCursor_Constructor &&
       clang_Cursor_getNumArguments(initialiser) == 0 && children(initialiser).empty());
  if (is_left_alone) return;
  emit(assign(variable, value(initialiser)));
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
