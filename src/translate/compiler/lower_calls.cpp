#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "translate/compiler/flow.hpp"
#include "translate/compiler/lowering.hpp"
#include "translate/compiler/support.hpp"
#include "translate/compiler/updates.hpp"

namespace perceptile::translate::compiler {
namespace {

bool may_have_effects(CXCursor cursor) {
  const CXUnaryOperatorKind unary = clang_getCursorUnaryOperatorKind(cursor);
  return cursor.kind == CXCursor_CallExpr ||
         clang_getCursorBinaryOperatorKind(cursor) >= CXBinaryOperator_Assign ||
         (unary >= CXUnaryOperator_PostInc && unary <= CXUnaryOperator_PreDec) ||
         std::ranges::any_of(children(cursor), may_have_effects);
}

/// Whether a loop over memory only reduces it, which a team could share if the helper were inlined.
bool has_reduction(const Block& body) {
  return std::ranges::any_of(body, [](const Statement& loop) {
    const auto is_reduced = [&](Var variable) { return reduction_of(loop.body, variable).has_value(); };
    return loop.kind == Statement::Kind::loop && touches_memory(loop.body) &&
           !jumps(loop.body, Statement::Kind::jump_return) &&
           std::ranges::any_of(assigned(loop.body), is_reduced);
  });
}

/// The support code's name for one of GCC's functions that count bits, or the empty string.
std::string bit_counter(std::string_view callee) {
  while (callee.ends_with('l')) callee.remove_suffix(1);
  return callee == "popcount" ? "set_bits"
         : callee == "clz"    ? "leading_zeros"
         : callee == "ctz"    ? "trailing_zeros"
                              : "";
}

/// For each test of <ctype.h>, the first and the last character of each range that passes in the C locale.
const std::map<std::string, std::string_view> character_classes{
    {"isupper", "AZ"},     {"islower", "az"},      {"isalpha", "AZaz"},   {"isdigit", "09"},
    {"isalnum", "09AZaz"}, {"isxdigit", "09AFaf"}, {"isspace", "\t\r  "}, {"isblank", "\t\t  "},
    {"isprint", " ~"},     {"ispunct", "!/:@[`{~"}};

bool is_of_characters(const std::string& callee) {
  return character_classes.contains(callee) || callee == "tolower" || callee == "toupper";
}

Expr character_call(const std::string& callee, const Expr& character) {
  if (callee.starts_with("to")) {
    const bool lowers = callee == "tolower";
    return ternary(character_call(lowers ? "isupper" : "islower", character),
                   binary(character, lowers ? "+" : "-", number('a' - 'A')), character);
  }
  Expr passes;
  for (std::string_view ends = character_classes.at(callee); !ends.empty(); ends.remove_prefix(2)) {
    const Expr is_within =
        binary(binary(character, ">=", number(ends[0])), "&&", binary(character, "<=", number(ends[1])));
    passes = passes ? binary(passes, "||", is_within) : is_within;
  }
  return convert(passes, int_type());
}

}  // namespace

bool is_from_library(CXCursor declaration) {
  CXFile file = nullptr;
  const CXSourceLocation location = clang_getCursorLocation(declaration);
  clang_getExpansionLocation(location, &file, nullptr, nullptr, nullptr);
  return file == nullptr || clang_Location_isInSystemHeader(location) != 0 || is_in_prelude(declaration);
}

Expr Lowering::in_elements(const Expr& bytes, int64_t size) const {
  if (size == 1) return bytes;
  if (const Var named = variable_of(bytes);
      named != nullptr && initialisers_.contains(named) && in_elements(initialisers_.at(named), size))
    return binary(convert(bytes, int64_type()), "/", number(size));
  if (const auto known = constant_value(bytes))
    return *known % size == 0 ? number(*known / size, int64_type()) : nullptr;
  if (is(bytes, Node::Kind::cast) && bytes->operands[0]->type.is_integral())
    return in_elements(bytes->operands[0], size);
  if (!is(bytes, Node::Kind::binary, "*")) return nullptr;
  for (const int side : {1, 0}) {
    if (const Expr part = in_elements(bytes->operands[side], size)) {
      const Expr& rest = bytes->operands[1 - side];
      return binary(
          convert(
              is(rest, Node::Kind::cast) && rest->operands[0]->type.is_integral() ? rest->operands[0] : rest,
              int64_type()),
          "*", convert(part, int64_type()));
    }
  }
  return nullptr;
}

Expr typed_pointer(const Expr& pointer) {
  const bool is_erased = is(pointer, Node::Kind::cast) && pointer->type.is_pointer() &&
                         pointer->type.element->kind == Type::Kind::none;
  return is_erased ? typed_pointer(pointer->operands[0]) : pointer;
}

bool Lowering::omits_call(CXCursor cursor) {
  const std::string callee = spelling(cursor);
  const bool prints = callee == "printf" || callee == "fprintf" || callee == "puts" || callee == "putchar" ||
                      callee == "perror" || callee == "fflush";
  if (cursor.kind != CXCursor_CallExpr || !prints || !is_from_library(clang_getCursorReferenced(cursor)) ||
      std::ranges::any_of(children(cursor), may_have_effects))
    return false;
  program_.omissions.emplace(line_, callee);
  return true;
}

Expr Lowering::invocation(CXCursor cursor) {
  const CXCursor callee = clang_getCursorReferenced(cursor);
  std::vector<CXCursor> given(std::max(clang_Cursor_getNumArguments(cursor), 0));
  for (std::size_t at = 0; at < given.size(); ++at) given[at] = clang_Cursor_getArgument(cursor, at);
  const std::string written = spelling(callee);
  const bool is_method = callee.kind == CXCursor_CXXMethod && clang_CXXMethod_isStatic(callee) == 0;
  if (callee.kind != CXCursor_FunctionDecl && callee.kind != CXCursor_CXXMethod &&
      callee.kind != CXCursor_Constructor)
    throw Refusal(cursor, "it calls through a pointer");
  if (callee.kind == CXCursor_Constructor && vector_element(clang_getCursorType(cursor)))
    return new_vector(cursor, given);
  const CXCursor definition = clang_getCursorDefinition(callee);
  const bool is_unseen = clang_Cursor_isNull(definition) != 0 || is_from_library(definition);
  const auto has_complex = [](CXCursor part) { return complex_part(clang_getCursorType(part)).has_value(); };
  const bool is_of_complex = has_complex(cursor) || std::ranges::any_of(given, has_complex);
  const auto has_iterator = [](CXCursor part) { return is_iterator(clang_getCursorType(part)); };
  const bool is_of_iterator =
      is_unseen && (has_iterator(clang_getCursorSemanticParent(callee)) ||
                    (written.starts_with("operator") && std::ranges::any_of(given, has_iterator)));
  if (Expr result =
          is_unseen && callee.kind == CXCursor_FunctionDecl ? algorithm(cursor, written, given) : nullptr)
    return result;
  const bool fills = written.starts_with("fill");
  if (is_unseen && !is_method && callee.kind != CXCursor_Constructor && (!is_of_complex || fills) &&
      !is_of_iterator)
    return library_call(cursor, written.starts_with("__builtin_") ? written.substr(10) : written, given);

  // An operator's object is its first argument.
  std::vector<Expr> values;
  if (is_method && is_lambda(clang_getCursorType(clang_getCursorSemanticParent(callee)))) {
    given.erase(given.begin());
  } else if (is_method && std::ssize(given) == clang_Cursor_getNumArguments(callee)) {
    const std::vector<CXCursor> object = operands_of(children(cursor).at(0));
    const Expr own = object.empty() ? this_ : value(object[0]);
    values.push_back(own->type.is_pointer() && !is_of_iterator ? element(own) : own);
  }
  for (const CXCursor argument : given) values.push_back(value(argument));
  if (is_of_iterator) return iterator_call(cursor, values);
  if (is_method && written != "operator=" &&
      is_standard(plain(clang_getCursorType(clang_getCursorSemanticParent(callee))), "array"))
    return array_call(cursor, field(values.at(0), 0), {values.begin() + 1, values.end()});
  if (is_method && is_unseen && is_compound(values.at(0)) && values[0]->text != "structure")
    return vector_call(cursor, values[0], {values.begin() + 1, values.end()});
  if (is_unseen && (is_of_complex || (!values.empty() && is_complex(values[0]->type))))
    return complex_call(cursor, written, values);
  if (clang_CXXMethod_isDefaulted(callee) == 0 && !is_unseen) {
    Expr result = user_call(cursor, definition, values);
    // The only references that the lowering lets a method return are those of assignment operators.
    return clang_getCanonicalType(clang_getCursorResultType(callee)).kind == CXType_LValueReference
               ? values.at(0)
               : result;
  }
  if (clang_CXXMethod_isDefaulted(callee) == 0 || (is_method && written != "operator="))
    throw Refusal(cursor, "it calls the method " + written);
  if (is_method) emit(assign(values[0], values.at(1)));
  if (values.empty()) refuse_unseen_constructors(clang_getCursorType(cursor), cursor);
  return values.empty() ? aggregate(type(clang_getCursorType(cursor), cursor), {}) : values[0];
}

Expr Lowering::user_call(CXCursor cursor, CXCursor definition, const std::vector<Expr>& given) {
  const std::string written = spelling(definition);
  const auto known = std::ranges::find_if(
      helpers_, [&](const auto& entry) { return clang_equalCursors(entry.first, definition) != 0; });
  const Function* helper = known != helpers_.end() ? known->second : nullptr;
  Function lowered = helper != nullptr && loop_depth_ > 0 ? *helper : function(definition);
  if (written.starts_with("operator")) lowered.name = written == "operator()" ? "call" : "apply_operator";
  std::vector<Expr> arguments;
  for (const Expr& whole : given) {
    // A structure of numbers alone is split only for the launcher.
    const bool is_whole = is_compound(whole) && arguments.size() < lowered.parameters.size() &&
                          lowered.parameters[arguments.size()]->type.kind == Type::Kind::record;
    std::ranges::copy(
        is_whole ? std::vector{aggregate(lowered.parameters[arguments.size()]->type, parts_of(whole))}
                 : parts_of(whole),
        std::back_inserter(arguments));
  }
  if (arguments.size() != lowered.parameters.size())
    throw Refusal(cursor, written + " gets the wrong number of arguments");
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    const Type& wanted = lowered.parameters[at]->type;
    Expr& argument = arguments[at];
    if (argument->type.is_array() && argument->type.element->is_array())
      throw Refusal(cursor, "it passes a local array of arrays");
    argument =
        convert(wanted.is_pointer() && !argument->type.element ? pointer_at(argument) : argument, wanted);
  }
  if (stores(lowered.body) || allocates(lowered.body) || (loop_depth_ == 0 && has_loop(lowered.body)) ||
      has_reduction(lowered.body) ||
      is_lambda(clang_getCursorType(clang_getCursorSemanticParent(definition))))
    return inlined(std::move(lowered), arguments);

  if (helper == nullptr) {
    helper = helpers_.emplace_back(definition, &program_.functions.emplace_back(std::move(lowered))).second;
  }
  return make({.kind = Node::Kind::call, .type = helper->result, .operands = arguments, .function = helper});
}

Expr Lowering::inlined(Function callee, const std::vector<Expr>& arguments) {
  const Variables changed = assigned(callee.body);
  Variables exposed = changed;
  for (const Expr& argument : arguments) {
    if (is(argument, Node::Kind::address) && base_variable(argument->operands[0]) != nullptr)
      exposed.insert(base_variable(argument->operands[0]));
  }
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    const Expr& argument = arguments[at];
    const Expr inner = is(argument, Node::Kind::cast) ? argument->operands[0] : argument;
    Variables inputs = used(argument);
    bool is_stable = variable_of(inner) != nullptr || is(inner, Node::Kind::number);
    if (is(inner, Node::Kind::address) && base_variable(inner->operands[0]) != nullptr) {
      inputs.erase(base_variable(inner->operands[0]));
      is_stable = !touches_memory(inner);
    } else if (is(inner, Node::Kind::address)) {
      Expr whole = inner->operands[0];
      while (is(whole, Node::Kind::field)) whole = whole->operands[0];
      is_stable = is(whole, Node::Kind::element) && std::ranges::all_of(whole->operands, is_speculatable);
    }
    if (is_stable && (inputs & exposed).empty() && !changed.contains(callee.parameters[at])) {
      rewrite(callee.body, replacing(use(callee.parameters[at]), argument));
    } else {
      emit(assign(use(callee.parameters[at]), argument));
    }
  }
  // A formula stays one, so that `total = call(total, x)` is seen as an update. A place must be copied.
  Expr formula = callee.body.size() == 1 && callee.body[0].kind == Statement::Kind::jump_return
                     ? callee.body[0].value
                     : nullptr;
  if (formula && formula->type.is_number() && variable_of(formula) == nullptr &&
      !is(formula, Node::Kind::element) && !is(formula, Node::Kind::field))
    return formula;
  const Expr result = use(program_.declare(callee.name + "_result", callee.result));
  if (callee.result.kind != Type::Kind::none) emit({.kind = Statement::Kind::undefine, .target = result});
  append(block_, without_jumps(callee.body, Statement::Kind::jump_return, result, program_));
  return result;
}

Expr Lowering::typed_allocation(CXCursor cursor, CXType pointer) {
  const std::string callee = cursor.kind == CXCursor_CallExpr ? spelling(cursor) : "";
  if ((callee != "malloc" && callee != "calloc") || pointer.kind != CXType_Pointer) return nullptr;
  const Type element_type = *type(pointer, cursor).element;
  Expr bytes = value(clang_Cursor_getArgument(cursor, 0));
  if (callee == "calloc") bytes = binary(bytes, "*", value(clang_Cursor_getArgument(cursor, 1)));
  const Expr count = element_type.bytes > 0 ? in_elements(bytes, element_type.bytes) : nullptr;
  if (!count)
    throw Refusal(cursor,
                  fmt::format("the size given to {} is not visibly a whole number of elements", callee));
  return allocation(cursor, element_type, count, callee == "calloc" ? zero_of(element_type) : nullptr);
}

Expr Lowering::new_array(CXCursor cursor) {
  const std::vector<CXCursor> parts = operands_of(cursor);
  const Type element_type = *type(clang_getCursorType(cursor), cursor).element;
  // Zeros are right with `()`, and allowed without.
  if (parts.size() != 1 || !element_type.is_number() || tokens_of(cursor).back() == "}" ||
      std::ranges::count(tokens_of(cursor), "[") == 0)
    throw Refusal(cursor, "only an array of numbers may be made with new");
  return allocation(cursor, element_type, value(parts[0]), zero_of(element_type));
}

Expr Lowering::library_call(CXCursor cursor, const std::string& callee, const std::vector<CXCursor>& given) {
  const Refusal unknown(cursor, fmt::format("it calls {}, which has no counterpart in a kernel", callee));
  if (callee == "malloc" || callee == "calloc")
    throw Refusal(cursor, "the type of what it allocates is not known");
  if (callee == "free") return verbatim("nullptr", {});
  if (callee == "memset" || callee == "memcpy" || callee == "fill" || callee == "fill_n" ||
      callee == "copy" || callee == "copy_n") {
    if (given.size() != 3) throw Refusal(unknown);
    fill_or_copy(cursor, callee, given);
    return verbatim("nullptr", {});
  }
  if ((callee == "begin" || callee == "end" || callee == "size") && given.size() == 1) {
    const Expr range = value(given[0]);
    if (is_compound(range)) return vector_call(cursor, range, {});
    return array_call(cursor, range->type.is_array() ? range : field(range, 0), {});
  }
  if (given.size() == 1 && is_of_characters(callee))
    return character_call(callee, temporary(convert(value(given[0]), int_type()), "character"));
  if (!bit_counter(callee).empty() && given.size() == 1)
    return call(bit_counter(callee), int_type(),
                {convert(value(given[0]), type(clang_getCursorType(given[0]), cursor))});
  const bool is_limit =
      spelling(clang_getCursorSemanticParent(clang_getCursorReferenced(cursor))) == "numeric_limits";
  if (is_limit || callee.starts_with("inf") || callee.starts_with("huge_val") || callee.starts_with("nan"))
    return literal(cursor);
  const bool is_extreme = (callee == "min" || callee == "max") && given.size() == 2;
  const bool is_test =
      callee == "isnan" || callee.starts_with("isinf") || callee == "isfinite" || callee == "signbit";
  const bool is_absolute = callee == "abs" || callee == "labs" || callee == "llabs";
  const bool is_clamp = callee == "clamp" && given.size() == 3;
  const std::string stem = math_stem(callee);
  if (!is_extreme && !is_test && !is_absolute && !is_clamp && callee != "swap" && stem.empty())
    throw Refusal(unknown);

  std::vector<Expr> arguments(given.size());
  std::ranges::transform(given, arguments.begin(), [&](CXCursor argument) { return value(argument); });
  const Type result_type = type(clang_getCursorType(cursor), cursor);
  if (callee == "swap" && is_compound(arguments[0])) return vector_call(cursor, arguments[0], {arguments[1]});
  if (callee == "swap") {
    // The first store must not move the second place.
    const Expr second = rewrite(arguments[1], [&](const Expr& node) {
      return is(node, Node::Kind::element) && !constant_value(node->operands[1])
                 ? element(node->operands[0], temporary(node->operands[1], "place"))
                 : nullptr;
    });
    const Expr first = temporary(arguments[0], "first");
    emit(assign(arguments[0], second));
    emit(assign(second, first));
    return first;
  }
  if (!result_type.is_number()) throw Refusal(unknown);
  if (is_extreme)
    return convert(extreme(callee == "min" ? "smaller" : "larger", arguments[0], arguments[1]), result_type);
  if (is_clamp) return extreme("smaller", extreme("larger", arguments[0], arguments[1]), arguments[2]);
  const Type real = result_type.is_real()          ? result_type
                    : arguments[0]->type.is_real() ? arguments[0]->type
                                                   : double_type();
  if (is_test)
    return convert(
        call(callee.starts_with("isinf") ? "isinf" : callee, bool_type(), {convert(arguments[0], real)}),
        result_type);
  if (is_absolute && result_type.is_integral())
    return call(result_type.bytes == 8 ? "llabs" : "abs", result_type, {convert(arguments[0], result_type)});
  for (std::size_t at = 0; at < arguments.size(); ++at)
    arguments[at] =
        convert(arguments[at], at == 1 && (stem == "ldexp" || stem == "scalbn") ? int_type() : real);
  return call((is_absolute ? "fabs" : stem) + (real.bytes == 4 ? "f" : ""), result_type, arguments);
}

void Lowering::fill_or_copy(CXCursor cursor, const std::string& callee, const std::vector<CXCursor>& given) {
  const std::array<Expr, 3> argument = {typed_pointer(value(given[0])), typed_pointer(value(given[1])),
                                        typed_pointer(value(given[2]))};
  const bool is_of_bytes = callee.starts_with("mem");
  const Expr& to = argument[callee.starts_with("copy") ? 2 : 0];
  const Expr& from = argument[is_of_bytes ? 1 : callee.starts_with("copy") ? 0 : 2];
  if (!to->type.element || !argument[0]->type.element || to->type.element->is_array() ||
      to->type.element->bytes == 0)
    throw Refusal(cursor, fmt::format("the type of what {} writes is not known", callee));
  const Type& element_type = *to->type.element;
  const auto is_one_number = [&](const Expr& pointer) {
    return pointer->type.is_pointer() && pointer->type.element->is_number() &&
           constant_value(argument[2]) == pointer->type.element->bytes;
  };
  if (callee == "memcpy" && is_one_number(to) && is_one_number(from))
    return emit(assign(element(to),
                       call(fmt::format("same_bits<{}>", element_type.name), element_type, {element(from)})));
  const Expr count = is_of_bytes              ? in_elements(argument[2], element_type.bytes)
                     : callee.ends_with("_n") ? argument[1]
                                              : binary(argument[1], "-", argument[0]);
  if (!count)
    throw Refusal(cursor,
                  fmt::format("the size given to {} is not visibly a whole number of elements", callee));

  const auto stable = [&](const Expr& expression, const char* name) {
    return touches_memory(expression) ? temporary(expression, name) : expression;
  };
  const Var index = program_.declare("index", int64_type());
  Expr stored;
  if (callee == "memset") {
    const std::optional<int64_t> byte = constant_value(from);
    if (byte == 0)
      stored = element_type.is_number() ? number(0, element_type) : make({Node::Kind::list, element_type});
    if (element_type.kind == Type::Kind::integer && (element_type.bytes == 1 || byte == -1))
      stored = stable(from, "filler");
    if (byte == 255 && element_type.kind == Type::Kind::integer) stored = number(-1);
    if (!stored) throw Refusal(cursor, "memset fills wider elements with a byte other than 0");
  } else if (callee.starts_with("fill")) {
    stored = stable(from, "filler");
  } else {
    if (!from->type.element || (is_of_bytes && *from->type.element != element_type))
      throw Refusal(cursor, "it copies between types");
    stored = element(stable(from, "from"), use(index));
  }
  const Statement store = assign(element(stable(to, "to"), use(index)), stored, line_);
  emit(counted_loop(index, stable(convert(count, int64_type()), "count"), {store}, line_));
}

}  // namespace perceptile::translate::compiler
