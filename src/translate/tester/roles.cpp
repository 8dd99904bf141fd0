#include "translate/tester/roles.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "translate/compound.hpp"
#include "translate/tester/signature.hpp"

namespace perceptile::translate {
namespace {

/// The parameters that a value depends on, with a bit for each.
struct Taint {
  std::uint64_t any = 0, factors = 0, divisors = 0;

  Taint& operator|=(const Taint& other) {
    return *this = {any | other.any, factors | other.factors, divisors | other.divisors};
  }
  bool operator==(const Taint&) const = default;
};

bool holds_address(CXCursor cursor) {
  const CXType type = plain(clang_getCursorType(cursor));
  return type.kind == CXType_Pointer || clang_getArrayElementType(type).kind != CXType_Invalid;
}

/// A pointer, or a vector's iterator.
bool is_range_end(CXCursor cursor) {
  return holds_address(cursor) || is_iterator(clang_getCursorType(cursor));
}

bool is_cast_to_bytes(CXCursor cursor) {
  if (cursor.kind == CXCursor_ParenExpr) return is_cast_to_bytes(children(cursor).at(0));
  const CXType type = plain(clang_getCursorType(cursor));
  return (cursor.kind == CXCursor_CStyleCastExpr || cursor.kind == CXCursor_CXXReinterpretCastExpr) &&
         type.kind == CXType_Pointer && clang_Type_getSizeOf(clang_getPointeeType(type)) == 1;
}

/// Follows the parameters through assignments and calls. It is flow-insensitive.
class TaintAnalysis {
 public:
  explicit TaintAnalysis(const Source& source) {
    std::uint64_t bit = 1;
    for (const Parameter& parameter : source.parameters()) {
      variables_[clang_hashCursor(parameter.cursor)].any = bit;
      if (parameter.is_pointer) arrays_ |= bit;
      bit <<= 1U;
    }
    const std::vector<CXCursor> functions = functions_reached(source);
    for (auto before = decltype(variables_){}; before != variables_;) {
      before = variables_;
      for (const CXCursor function : functions) {
        is_in_adapter_ = source.is_adapted() && clang_equalCursors(function, source.function()) != 0;
        visit(function);
      }
    }
  }

  Taint in_loops, in_indices, in_conditions;
  std::uint64_t used = 0, nullable = 0, in_bytes = 0;
  bool tests_for_finite = false;
  std::set<double> constants;

 private:
  void assign(CXCursor target, const Taint& taint) {
    if (is_in_adapter_ && target.kind == CXCursor_MemberRefExpr)
      parts_[clang_hashCursor(clang_getCursorReferenced(target))] |= taint.any;
    while (target.kind != CXCursor_DeclRefExpr && clang_isExpression(target.kind) != 0) {
      const std::vector<CXCursor> below = children(target);
      // What is stored in an array is data.
      if (below.size() != 1 || target.kind == CXCursor_UnaryOperator) return;
      target = below[0];
    }
    variables_[clang_hashCursor(clang_getCursorReferenced(target))] |= taint;
  }

  void note_constant(CXCursor cursor) {
    CXEvalResult result = clang_Cursor_Evaluate(cursor);
    if (result == nullptr) return;
    const CXEvalResultKind kind = clang_EvalResult_getKind(result);
    const double value = kind == CXEval_Int     ? static_cast<double>(clang_EvalResult_getAsLongLong(result))
                         : kind == CXEval_Float ? clang_EvalResult_getAsDouble(result)
                                                : HUGE_VAL;
    clang_EvalResult_dispose(result);
    if (std::abs(value) < 1e15) constants.insert({value - 1, value, value + 1});
  }

  void note_condition(CXCursor condition, const Taint& taint) {
    if (is_in_adapter_) return;
    in_conditions |= taint;
    const std::vector<CXCursor> below = children(condition);
    const bool converts = condition.kind == CXCursor_UnexposedExpr && below.size() == 1;
    if (holds_address(converts ? below[0] : condition)) nullable |= taint.any & arrays_;
  }

  Taint visit_operator(CXCursor cursor, const std::vector<CXCursor>& sides, Taint left, Taint right) {
    const CXBinaryOperatorKind kind = clang_getCursorBinaryOperatorKind(cursor);
    if (kind == CXBinaryOperator_Mul) {
      left.factors = left.any;
      right.factors = right.any;
    }
    if (kind == CXBinaryOperator_AddAssign || kind == CXBinaryOperator_SubAssign) right.factors = right.any;
    if (kind == CXBinaryOperator_Div || kind == CXBinaryOperator_Rem || kind == CXBinaryOperator_DivAssign ||
        kind == CXBinaryOperator_RemAssign)
      right.divisors = right.any;
    if (kind >= CXBinaryOperator_LT && kind <= CXBinaryOperator_NE && !is_in_adapter_)
      std::ranges::for_each(sides, [&](CXCursor side) { note_constant(side); });
    if (kind == CXBinaryOperator_EQ || kind == CXBinaryOperator_NE || kind == CXBinaryOperator_LAnd ||
        kind == CXBinaryOperator_LOr) {
      note_condition(sides[0], left);
      note_condition(sides[1], right);
    }
    // In the adapter only a pitch is an index.
    if (holds_address(cursor) && holds_address(sides[0]) != holds_address(sides[1]) &&
        kind != CXBinaryOperator_Comma && (!is_in_adapter_ || right.factors != 0))
      in_indices |= holds_address(sides[0]) ? right : left;
    if (is_cast_to_bytes(sides[0])) in_bytes |= right.any;
    if (kind >= CXBinaryOperator_Assign && kind < CXBinaryOperator_Comma) assign(sides[0], right);
    return left |= right;
  }

  Taint visit(CXCursor cursor) {
    const std::vector<CXCursor> below = children(cursor);
    std::vector<Taint> parts;
    Taint all;
    for (const CXCursor child : below) all |= parts.emplace_back(visit(child));
    switch (cursor.kind) {
      case CXCursor_DeclRefExpr:
        all = variables_[clang_hashCursor(clang_getCursorReferenced(cursor))];
        used |= all.any;
        return all;
      case CXCursor_VarDecl:
        variables_[clang_hashCursor(cursor)] |= all;
        return {};
      case CXCursor_BinaryOperator:
      case CXCursor_CompoundAssignOperator:
        return visit_operator(cursor, below, parts.at(0), parts.at(1));
      case CXCursor_ArraySubscriptExpr:
        in_indices |= parts.at(1);
        return {parts[0].any & arrays_};
      case CXCursor_UnaryOperator:
        if (clang_getCursorUnaryOperatorKind(cursor) == CXUnaryOperator_LNot)
          note_condition(below.at(0), all);
        return clang_getCursorUnaryOperatorKind(cursor) == CXUnaryOperator_Deref ? Taint{all.any & arrays_}
                                                                                 : all;
      case CXCursor_MemberRefExpr:
        return part_of(cursor, all);
      case CXCursor_CallExpr:
        return visit_call(cursor, parts, all);
      case CXCursor_CXXForRangeStmt:
        in_loops.any |= parts.at(1).any & ~arrays_;
        variables_[clang_hashCursor(below.at(0))] = {parts[1].any & arrays_};
        return {};
      case CXCursor_ForStmt:
      case CXCursor_WhileStmt:
      case CXCursor_DoStmt:
        visit_loop(cursor, below, parts);
        return {};
      case CXCursor_CaseStmt:
        note_constant(below.at(0));
        return {};
      case CXCursor_IfStmt:
      case CXCursor_SwitchStmt:
      case CXCursor_ConditionalOperator:
        note_condition(below.at(0), parts.at(0));
        if (cursor.kind != CXCursor_ConditionalOperator) return {};
        return parts.at(1) |= parts.at(2);
      default:
        return all;
    }
  }

  /// A field of a structure that the adapter has put together depends only on the part that it came from.
  Taint part_of(CXCursor member, const Taint& whole) {
    const auto part = parts_.find(clang_hashCursor(clang_getCursorReferenced(member)));
    return part == parts_.end() ? whole : Taint{whole.any & part->second};
  }

  Taint visit_call(CXCursor call, const std::vector<Taint>& parts, const Taint& all) {
    const CXCursor callee = clang_getCursorDefinition(clang_getCursorReferenced(call));
    const int count = std::min<int>(clang_Cursor_getNumArguments(call), parts.size());
    const std::string name = spelling(call);
    if (name.starts_with("mem") && count == 3) in_loops |= parts.back();
    for (const char* test : {"isnan", "isinf", "isfinite"})
      tests_for_finite = tests_for_finite || name.find(test) != std::string::npos;
    if (clang_Location_isInSystemHeader(clang_getCursorLocation(callee)) != 0) {
      const auto takes_range = [&](int at) { return is_range_end(clang_Cursor_getArgument(call, at)); };
      // A vector stands for both its elements and its size.
      if (name == "resize" || name == "assign" || name == "vector")
        in_loops.any |= count > 0 ? parts[parts.size() - count].any & ~arrays_ : 0;
      if (name == "end" || name == "cend") in_loops.any |= all.any & ~arrays_;
      if (count >= 2 && takes_range(0) && takes_range(1))
        in_loops.any |= parts[parts.size() - count + 1].any & ~arrays_;
      if (name == "operator[]" || name == "at") in_indices |= parts.back();
      if (name == "operator[]" && vector_element(clang_getCursorType(call))) return parts[0];
      if (name == "operator[]" || name == "at" || name == "data") return {parts[0].any & arrays_};
      return name == "size" || name == "length" || name == "empty" ? Taint{all.any & ~arrays_} : all;
    }
    const int passed = std::min(count, clang_Cursor_getNumArguments(callee));
    for (int i = 0; i < passed; ++i)
      variables_[clang_hashCursor(clang_Cursor_getArgument(callee, i))] |= parts[parts.size() - passed + i];
    return all;
  }

  void visit_loop(CXCursor loop, const std::vector<CXCursor>& below, const std::vector<Taint>& parts) {
    const std::size_t body = loop.kind == CXCursor_DoStmt ? 0 : below.size() - 1;
    for (std::size_t i = 0; i < below.size(); ++i) {
      // A `for` may lack any of its parts, so its condition is known by being a truth value.
      const CXBinaryOperatorKind kind = clang_getCursorBinaryOperatorKind(below[i]);
      const bool decides = loop.kind != CXCursor_ForStmt || below[i].kind == CXCursor_UnexposedExpr ||
                           (kind >= CXBinaryOperator_LT && kind <= CXBinaryOperator_LOr);
      if (i != body && decides) in_loops |= parts[i];
    }
  }

  std::map<unsigned, Taint> variables_;
  std::map<unsigned, std::uint64_t> parts_;  ///< by field
  std::uint64_t arrays_ = 0;
  bool is_in_adapter_ = false;
};

std::vector<double> enumerators_of(CXType type) {
  std::vector<double> values;
  if (type.kind != CXType_Enum) return values;
  for (const CXCursor child : children(clang_getTypeDeclaration(type))) {
    if (child.kind == CXCursor_EnumConstantDecl)
      values.push_back(static_cast<double>(clang_getEnumConstantDeclValue(child)));
  }
  return values;
}

}  // namespace

Roles find_roles(const Source& source) {
  const TaintAnalysis found(source);
  Roles roles{{}, {found.constants.begin(), found.constants.end()}, found.tests_for_finite};
  for (const Parameter& parameter : source.parameters()) {
    const auto in = [bit = std::uint64_t{1} << roles.uses.size()](std::uint64_t set) {
      return (set & bit) != 0;
    };
    Use use{.role = Role::value,
            .enumerators = enumerators_of(parameter.type),
            .may_be_null = in(found.nullable),
            .is_restricted = clang_isRestrictQualifiedType(
                                 clang_getCanonicalType(clang_getCursorType(parameter.cursor))) != 0,
            .counts_bytes = in(found.in_bytes)};
    const bool is_real = parameter.type.kind == CXType_Float || parameter.type.kind == CXType_Double;
    const bool counts = !is_real && parameter.type.kind != CXType_Bool && use.enumerators.empty();
    if (parameter.is_pointer) {
      if (counts && in(found.in_indices.any)) use.role = Role::offset;
      if (counts && in(found.in_loops.any) && clang_Type_getSizeOf(parameter.type) > 1)
        use.role = Role::bound;
    } else if (counts) {
      use.role = in(found.in_loops.any)          ? Role::bound
                 : in(found.in_indices.divisors) ? Role::divisor
                 : in(found.in_indices.factors)  ? Role::stride
                 : in(found.in_indices.any)      ? Role::offset
                 : in(found.in_conditions.any)   ? Role::flag
                 : in(found.used)                ? Role::value
                                                 : Role::unused;
    }
    roles.uses.push_back(use);
  }
  if (source.result().kind != CXType_Void) roles.uses.push_back({.role = Role::value, .is_restricted = true});
  return roles;
}

}  // namespace perceptile::translate
