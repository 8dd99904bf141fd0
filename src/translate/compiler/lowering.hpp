// From libclang's cursors to a Program. Effects within expressions become statements, a switch becomes
// branches, and helpers that write through pointers, or hold the outermost loops, are inlined.
#pragma once

#include <map>

#include "translate/compiler/ir.hpp"
#include "translate/source.hpp"

namespace perceptile::translate::compiler {

class Lowering {
 public:
  explicit Lowering(Program& program) : program_(program) {}

  /// Throws a Refusal.
  Function function(CXCursor definition);

 private:
  /// What a declaration's name stands for.
  struct Binding {
    CXCursor declaration;
    Expr place;
    std::vector<Expr> row_lengths{};  ///< set for a multidimensional parameter, which is flattened
  };

  // lower_statements.cpp
  Type type(CXType given, CXCursor at);
  Type record(CXType given, CXCursor at);
  Var parameter(CXCursor declaration, bool is_entry);
  Block block_of(const std::function<void()>& lower);
  Block block_of(CXCursor cursor);
  void statement(CXCursor cursor);
  void declaration(CXCursor cursor);
  void loop(CXCursor cursor);
  void cases(CXCursor cursor);
  void emit(Statement statement);
  void flush();

  // lower_expressions.cpp
  Expr value(CXCursor cursor);
  /// Lowers a full expression, after which no postfix increment is pending.
  Expr full_expression(CXCursor cursor);
  void effect(CXCursor cursor);
  Expr temporary(const Expr& expression, const std::string& name);
  Expr literal(CXCursor cursor);
  const Binding* binding(CXCursor declaration) const;
  Expr name(CXCursor cursor);
  Expr conversion(CXCursor cursor, bool is_written);
  Expr subscript(CXCursor cursor);
  Expr member(CXCursor cursor);
  Expr unary(CXCursor cursor, bool is_needed);
  Expr operation(CXCursor cursor, bool is_needed);
  Expr conditional(CXCursor cursor);
  Expr list(CXCursor cursor);

  // lower_calls.cpp
  /// Whether this is a call that only prints. If so, it is noted as left out.
  bool omits_call(CXCursor cursor);
  Expr invocation(CXCursor cursor);
  Expr library_call(CXCursor cursor, const std::string& callee, const std::vector<CXCursor>& given);
  void fill_or_copy(CXCursor cursor, const std::string& callee, const std::vector<CXCursor>& given);
  Expr inlined(Function callee, const std::vector<Expr>& arguments);

  Program& program_;
  std::vector<Binding> bindings_;
  std::vector<std::pair<CXType, Type>> records_;
  std::vector<std::pair<CXCursor, const Function*>> helpers_;
  std::vector<CXCursor> callers_;
  Block block_;
  Block pending_;  ///< postfix increments, until the end of the full expression
  int line_ = 0;
  int loop_depth_ = 0;
  int nodes_ = 0;
  int nesting_ = 0;
};

/// A pointer to `place`, written as base plus index if it is an element in memory.
Expr pointer_at(const Expr& place);
/// Strips the pointer's casts to `void*`.
Expr typed_pointer(const Expr& pointer);

}  // namespace perceptile::translate::compiler
