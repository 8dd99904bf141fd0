// From libclang's cursors to a Program. Effects within expressions become statements, a switch becomes
// branches, and helpers that write through pointers, or hold the outermost loops, are inlined.
#pragma once

#include <map>

#include "translate/compiler/ir.hpp"
#include "translate/compound.hpp"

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
  void parameter(CXCursor declaration, bool is_entry, std::vector<Var>& parameters);
  Var simple_parameter(CXCursor declaration, bool is_entry);
  Expr receiver(CXCursor definition, Function& lowered);
  void construct(CXCursor definition);
  Type result_type();
  void note_captures(CXCursor lambda);
  void require_frozen(const Function& lowered) const;
  Block block_of(const std::function<void()>& lower);
  Block block_of(CXCursor cursor);
  void statement(CXCursor cursor);
  void declaration(CXCursor cursor);
  /// Binds the variable, and the names of a structured binding to its fields.
  void bind(CXCursor declaration, const Expr& place);
  /// Whether the function does nothing with the variable but read it.
  [[nodiscard]] bool is_only_read(CXCursor variable) const;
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
  Expr imaginary(CXCursor cursor);
  Expr characters(CXCursor cursor);
  /// Adds or subtracts 1, and returns the new value or the old.
  Expr stepped(const Expr& place, const std::string& sign, bool gives_old);
  /// A structure's field, by its number.
  [[nodiscard]] Expr field(const Expr& whole, std::size_t number) const;
  const Binding* binding(CXCursor declaration) const;
  Expr name(CXCursor cursor);
  Expr conversion(CXCursor cursor, bool is_written);
  Expr subscript(CXCursor cursor);
  Expr member(CXCursor cursor);
  Expr unary(CXCursor cursor, bool is_needed);
  Expr operation(CXCursor cursor, bool is_needed);
  Expr conditional(CXCursor cursor);
  /// The same as `value`, but a string that fills an array is a list of characters.
  Expr initial_value(CXCursor cursor);
  Expr list(CXCursor cursor);

  // lower_calls.cpp
  /// Whether this is a call that only prints. If so, it is noted as left out.
  bool omits_call(CXCursor cursor);
  Expr invocation(CXCursor cursor);
  Expr user_call(CXCursor cursor, CXCursor definition, const std::vector<Expr>& given);
  /// Null unless `cursor` calls malloc or calloc.
  Expr typed_allocation(CXCursor cursor, CXType pointer);
  Expr new_array(CXCursor cursor);
  Expr library_call(CXCursor cursor, const std::string& callee, const std::vector<CXCursor>& given);
  /// `bytes / size`, or null unless `bytes` is visibly a multiple of `size`.
  [[nodiscard]] Expr in_elements(const Expr& bytes, int64_t size) const;
  void fill_or_copy(CXCursor cursor, const std::string& callee, const std::vector<CXCursor>& given);
  Expr inlined(Function callee, const std::vector<Expr>& arguments);

  // lower_compounds.cpp. A compound's value is the list of its parts, each of which is a variable of its own.
  Expr declare_parts(const Compound& compound, CXCursor at, std::vector<Var>& variables);
  /// False if the declaration is of a simple variable.
  bool declare_compound(CXCursor cursor);
  Expr vector_call(CXCursor cursor, const Expr& vector, const std::vector<Expr>& arguments);
  Expr resizing_call(CXCursor cursor, const Expr& vector, const std::vector<Expr>& arguments);
  Expr array_call(CXCursor cursor, const Expr& array, const std::vector<Expr>& arguments);
  void fill(const Expr& array, const Expr& first, const Expr& end, const Expr& value);
  /// Stores the size of each vector that the caller has passed and the function resizes.
  void report_sizes();
  /// Memory for as long as the launcher runs. `value` is each element's, or an array to copy, or null.
  Expr allocation(CXCursor cursor, const Type& element_type, const Expr& count, const Expr& value);
  Expr new_vector(CXCursor cursor, std::vector<CXCursor> given);
  void return_vector(const Expr& vector);
  void range_loop(CXCursor cursor);

  // lower_algorithms.cpp
  Expr iterator_call(CXCursor cursor, const std::vector<Expr>& arguments);
  /// Calls the function, lambda or function object that `argument` passes.
  Expr applied(CXCursor argument, const std::vector<Expr>& values);
  /// Null unless it is a known algorithm.
  Expr algorithm(CXCursor cursor, const std::string& callee, const std::vector<CXCursor>& given);

  // lower_complex.cpp
  Type complex_type(CXType part, CXCursor at);
  /// The real and the imaginary part, each cheap to use twice.
  std::pair<Expr, Expr> complex_parts(const Expr& value);
  Expr to_complex(const Expr& value, const Type& type);
  Expr complex_binary(CXCursor cursor, const Expr& left, const std::string& symbol, const Expr& right,
                      const Type& type);
  Expr complex_call(CXCursor cursor, std::string name, const std::vector<Expr>& arguments);

  Program& program_;
  Expr this_;         ///< the object of the method that is being lowered
  Variables frozen_;  ///< what a lambda may have copied, which must then keep its value
  std::vector<Binding> bindings_;
  std::vector<std::pair<CXType, Type>> records_;
  std::vector<std::pair<CXCursor, const Function*>> helpers_;
  std::vector<CXCursor> callers_;
  Block block_;
  Block pending_;  ///< postfix increments, until the end of the full expression
  int line_ = 0;
  int loop_depth_ = 0;
  Var elements_ = nullptr;  ///< where the elements of a returned vector go
  /// The size of each vector that can grow in place, and where the caller wants it, if anywhere.
  std::map<Var, Expr, InOrderOfCreation> growing_;
  std::map<Var, Expr, InOrderOfCreation> initialisers_;  ///< of the integers that never change
  Variables owned_;                                      ///< the pointers to the elements of local vectors
  int nodes_ = 0;
  int nesting_ = 0;
};

std::vector<CXCursor> operands_of(CXCursor cursor);
/// Without parentheses and implicit conversions.
CXCursor unwrapped(CXCursor cursor);
std::vector<std::string> tokens_of(CXCursor cursor);
/// For a structure or an array whose parts get their default values.
void refuse_unseen_constructors(CXType given, CXCursor at);
bool is_lambda(CXType type);
bool is_from_library(CXCursor declaration);
/// As written, or for a structured binding a name for its whole.
std::string variable_name(CXCursor declaration);
bool is_compound(const Expr& value);
/// The variables or values in a compound, or else the value itself.
std::vector<Expr> parts_of(const Expr& value);
bool is_complex(const Type& type);

/// A pointer to `place`, written as base plus index if it is an element in memory.
Expr pointer_at(const Expr& place);
/// Strips the pointer's casts to `void*`.
Expr typed_pointer(const Expr& pointer);

}  // namespace perceptile::translate::compiler
