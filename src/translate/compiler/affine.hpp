// Addresses that are affine in a loop's counter, as expressions that generated code can evaluate.
#pragma once

#include "translate/compiler/accesses.hpp"

namespace perceptile::translate::compiler {

/// Substitutes the values of local variables, as assignments are seen in order.
class Definitions {
 public:
  void see(const Statement& statement, bool may_read);
  void forget(const Variables& changed);
  [[nodiscard]] Expr expanded(const Expr& expression) const;

 private:
  Constants values_;
};

/// How far a value, or an element's address, moves when the counter grows by 1. It is an int64_t, or null if
/// that distance may depend on the counter.
Expr stride_in(const Expr& value, Var counter);

}  // namespace perceptile::translate::compiler
