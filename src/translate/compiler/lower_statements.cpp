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

void refuse_unseen_constructors(CXType given, CXCursor at) {
  const auto is_constructed = [](CXType part) { return clang_isPODType(part) == 0 && !complex_part(part); };
  const CXType whole = plain(given);
  if (is_any_array(whole) ? clang_isPODType(whole) == 0
                          : std::ranges::any_of(fields_of(whole), is_constructed, clang_getCursorType))
    throw Refusal(at, "it runs constructors that are not written out here");
}

Type Lowering::type(CXType given, CXCursor at) {
  const CXType canonical = plain(given);
  if (const std::optional<CXType> part = complex_part(canonical)) return complex_type(*part, at);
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
    // An array's length is one of its operands.
    const auto is_initialiser = [&](CXCursor operand) {
      return !is_any_array(clang_getCursorType(member)) || is_any_array(clang_getCursorType(operand));
    };
    const bool has_default =
        member.kind == CXCursor_FieldDecl && std::ranges::any_of(operands_of(member), is_initialiser);
    return has_default || member.kind == CXCursor_CXXBaseSpecifier ||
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

void Lowering::parameter(CXCursor declaration, bool is_entry, std::vector<Var>& parameters) {
  const Compound compound = compound_of(spelling(declaration), clang_getCursorType(declaration), is_entry);
  if (compound.kind == Compound::Kind::simple)
    return parameters.push_back(simple_parameter(declaration, is_entry));
  bindings_.push_back({declaration, declare_parts(compound, declaration, parameters)});
}

/// A method that cannot change its object gets a copy of it, and a constructor starts from zeros.
Expr Lowering::receiver(CXCursor definition, Function& lowered) {
  const CXType owner = clang_getCursorType(clang_getCursorSemanticParent(definition));
  if (is_lambda(owner)) return this_;
  if (definition.kind == CXCursor_Constructor) {
    lowered.name = "make_" + lowered.name;
    lowered.result = type(owner, definition);
    return temporary(aggregate(lowered.result, {}), "self");
  }
  if (definition.kind != CXCursor_CXXMethod || clang_CXXMethod_isStatic(definition) != 0) return nullptr;
  const Type object = type(owner, definition);
  const auto may_write = [](CXCursor parameter) {
    const CXType pointee = clang_getPointeeType(clang_getCanonicalType(clang_getCursorType(parameter)));
    return parameter.kind == CXCursor_ParmDecl && pointee.kind != CXType_Invalid &&
           clang_isConstQualifiedType(pointee) == 0;
  };
  const bool is_const = clang_CXXMethod_isConst(definition) != 0 &&
                        std::ranges::none_of(children(definition), may_write) &&
                        std::ranges::none_of(fields_of(owner), clang_CXXField_isMutable);
  const Expr self =
      use(lowered.parameters.emplace_back(program_.declare("self", is_const ? object : pointer_to(object))));
  return is_const ? self : element(self);
}

void Lowering::construct(CXCursor definition) {
  const std::vector<CXCursor> parts = children(definition);
  const CXType owner = clang_getCursorType(clang_getCursorSemanticParent(definition));
  const auto listed = std::ranges::count(parts, CXCursor_MemberRef, &CXCursor::kind);
  if (listed < std::ssize(fields_of(owner))) refuse_unseen_constructors(owner, definition);
  for (auto part = parts.begin(); part != parts.end(); ++part) {
    if (clang_isExpression(part->kind) == 0) continue;
    Expr target = this_;  // of a constructor that delegates
    if (const CXCursor field = *std::prev(part); field.kind == CXCursor_MemberRef) {
      const Type field_type = type(clang_getCursorType(clang_getCursorReferenced(field)), field);
      if (field_type.is_array()) throw Refusal(field, "a constructor must set an array element by element");
      target = make({Node::Kind::field, field_type, unreserved(spelling(field)), {this_}});
    }
    emit(assign(target, value(*part)));
  }
  append(block_, without_jumps(block_of(parts.back()), Statement::Kind::jump_return, nullptr, program_));
  emit(return_of(this_));
}

Var Lowering::simple_parameter(CXCursor declaration, bool is_entry) {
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
  const Expr outer_this = this_;
  Function lowered{.name = spelling(definition), .result = result_type()};
  if (lowered.result.is_pointer()) throw Refusal(definition, lowered.name + " returns a pointer");
  lowered.body = block_of([&] {
    this_ = receiver(definition, lowered);
    for (int at = 0; at < clang_Cursor_getNumArguments(definition); ++at)
      parameter(clang_Cursor_getArgument(definition, at), is_entry, lowered.parameters);
    if (const auto element = is_entry ? vector_element(clang_getCursorResultType(definition)) : std::nullopt)
      elements_ = lowered.parameters.emplace_back(
          program_.declare("elements", pointer_to(type(*element, definition))));
    definition.kind == CXCursor_Constructor ? construct(definition) : statement(children(definition).back());
  });
  this_ = outer_this;
  require_frozen(lowered);
  for (std::size_t at = first_binding; at < bindings_.size(); ++at) {
    const CXCursor declaration = bindings_[at].declaration;
    const bool is_shared =
        clang_getPointeeType(clang_getCanonicalType(clang_getCursorType(declaration))).kind != CXType_Invalid;
    if (is_compound(bindings_[at].place) && is_shared && declaration.kind == CXCursor_ParmDecl &&
        !(used(bindings_[at].place) & assigned(lowered.body)).empty())
      throw Refusal(declaration, fmt::format("it changes a field of {}, which the launcher gets by value",
                                             spelling(declaration)));
    for (const Expr& length : bindings_[at].row_lengths) {
      if (touches_memory(length) || !(used(length) & assigned(lowered.body)).empty())
        throw Refusal(bindings_[at].declaration, "the length of this array's rows may change");
    }
  }
  callers_.pop_back();
  line_ = line;
  return lowered;
}

/// The references that methods return, as to `*this`, become values.
Type Lowering::result_type() {
  const CXType result = clang_getCanonicalType(clang_getCursorResultType(callers_.back()));
  if (callers_.size() == 1 && vector_element(result)) return size_type();
  const bool is_of_method = result.kind == CXType_LValueReference &&
                            callers_.back().kind == CXCursor_CXXMethod &&
                            spelling(callers_.back()).ends_with('=');
  return type(is_of_method ? clang_getPointeeType(result) : result, callers_.back());
}

void Lowering::require_frozen(const Function& lowered) const {
  Variables seen(lowered.parameters.begin(), lowered.parameters.end());
  for_each_statement(lowered.body, [&](const Statement& statement) {
    const Var variable =
        statement.kind == Statement::Kind::assign ? base_variable(statement.target) : nullptr;
    if (variable != nullptr && frozen_.contains(variable) && !seen.insert(variable).second)
      throw Refusal(statement.line, variable->name + " changes, and a lambda may have copied it");
  });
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
      return emit({.kind = Statement::Kind::jump_return,
                   .value = gives ? convert(full_expression(parts[0]), result) : nullptr});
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

void Lowering::declaration(CXCursor cursor) {
  if (cursor.kind != CXCursor_VarDecl) return;
  const CXType given = clang_getCanonicalType(clang_getCursorType(cursor));
  // Like globals, these are lowered where they are used.
  if (clang_Cursor_hasVarDeclGlobalStorage(cursor) != 0) return;
  const CXCursor initialiser = clang_Cursor_getVarDeclInitializer(cursor);
  if (is_lambda(given)) return note_captures(unwrapped(initialiser));
  if (declare_compound(cursor)) return flush();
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
  const bool is_left_alone = clang_Cursor_isNull(initialiser) != 0 ||
                             (clang_CXXMethod_isDefaulted(clang_getCursorReferenced(initialiser)) != 0 &&
                              !is_complex(variable->type) && clang_Cursor_getNumArguments(initialiser) == 0 &&
                              children(initialiser).empty());
  if (is_left_alone || (variable->type.is_array() && initialiser.kind == CXCursor_CallExpr))
    return refuse_unseen_constructors(given, cursor);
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
