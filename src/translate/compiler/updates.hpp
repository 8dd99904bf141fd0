// Recognises reduction updates, which commute: sums, products, minima, maxima and bitwise operations.
#pragma once

#include "translate/compiler/ir.hpp"

namespace perceptile::translate::compiler {

struct Update {
  Expr target;
  std::string operation;  ///< the support code's name for it, as "Sum"
  Expr operand;           ///< converted to the target's type
};

/// This also recognises `if (x > target) target = x`.
std::optional<Update> update_of(const Statement& statement);
/// Whether `variable` appears only in statements that pass the test, and there only as the target.
bool is_only_target(const Block& block, Var variable, const std::function<bool(const Statement&)>& test);
/// The first update of the variable, if the block does nothing else with it, and all have one operation.
std::optional<Update> reduction_of(const Block& block, Var variable);
/// The operation as an object of the support code.
Expr combiner(const std::string& operation);
/// The operation's identity element.
Expr identity_of(const std::string& operation, const Type& type);

/// "smaller" or "larger" if `condition ? yes : no` is that one of the two, ties and NaN aside; otherwise
/// empty.
std::string extreme_chosen(const Expr& condition, const Expr& yes, const Expr& no);

}  // namespace perceptile::translate::compiler
