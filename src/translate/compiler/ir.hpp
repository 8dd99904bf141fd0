// The intermediate representation. Expressions are pure and shared; only statements have effects. There are
// no scopes: the printer declares each variable where its values are needed.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace perceptile::translate::compiler {

using std::int64_t;

struct Type {
  enum class Kind { none, boolean, integer, real, record, pointer, array };

  Kind kind = Kind::none;
  std::string name = "void";  ///< with a pointer's star, but without an array's dimensions
  int64_t bytes = 0;
  bool is_signed = false;
  std::shared_ptr<const Type> element{};
  int64_t length = 0;  ///< an array's length, or a record's number of fields

  [[nodiscard]] bool is_integral() const { return kind == Kind::integer || kind == Kind::boolean; }
  [[nodiscard]] bool is_real() const { return kind == Kind::real; }
  [[nodiscard]] bool is_number() const { return is_integral() || is_real(); }
  [[nodiscard]] bool is_pointer() const { return kind == Kind::pointer; }
  [[nodiscard]] bool is_array() const { return kind == Kind::array; }
  bool operator==(const Type& other) const { return name == other.name && length == other.length; }
};

Type bool_type();
Type int_type();
Type int64_type();
Type size_type();
Type float_type();
Type double_type();
/// A type that the support code defines.
Type support_type(std::string name);
Type pointer_to(const Type& element, bool is_const = false);
/// C's usual arithmetic conversions.
Type common_type(const Type& a, const Type& b);
/// Whether C lets a store of one type change a value of the other.
bool may_alias(const Type& a, const Type& b);
/// Whether every value of `from` is one of `to`.
bool can_represent(const Type& to, const Type& from);

struct Node;
struct Function;
using Expr = std::shared_ptr<const Node>;

struct Variable {
  enum class Storage {
    local,
    constant,  ///< a named number
    table,     ///< constant, in device memory
    global,    ///< in the call's scratch memory, where it outlasts a kernel
  };

  int id;
  std::string name;
  Type type;
  Storage storage = Storage::local;
  Expr initial{};  ///< a constant's or a table's value
};
using Var = const Variable*;

struct InOrderOfCreation {
  bool operator()(Var a, Var b) const { return a->id < b->id; }
};
using Variables = std::set<Var, InOrderOfCreation>;

struct Node {
  enum class Kind {
    number,
    variable,
    unary,
    binary,
    ternary,
    cast,
    call,
    element,  ///< of a pointer or an array; `text` is "*" where no index was written
    field,
    address,
    list,
    launch,  ///< the grid, the block, then the arguments
  };

  Kind kind;
  Type type;
  std::string
      text{};  ///< the literal, operator, field or built-in function; not empty for a cast that was written
  std::vector<Expr> operands{};
  int64_t value = 0;
  Var variable = nullptr;
  const Function* function = nullptr;
};

struct Statement;
using Block = std::vector<Statement>;

/// The counter starts at `start`, and moves by `step`, which is positive, until it reaches or passes `limit`.
/// The loop assigns none of their variables.
struct LoopBounds {
  Var counter;
  Expr start, limit, step;
  bool down;
};

/// Who runs the iterations of a loop that the scheduler made.
enum class Distribution {
  none,
  strided,   ///< the grid's threads, in a grid-stride loop
  one_each,  ///< the grid's threads, of which there are enough
  callback,  ///< the support function `operation`, which gets the count, and the body as a lambda
  closure,   ///< whoever calls the lambda that is named `operation`
};

struct Statement {
  enum class Kind {
    undefine,  ///< the target's value is undefined from here on
    assign,
    evaluate,  ///< a call that the compiler made for its effect
    branch,
    loop,
    jump_break,
    jump_continue,
    jump_return
  };

  Kind kind;
  int line = 0;
  Expr target{};
  std::string operation{};  ///< "+" for `+=`
  Expr value{};             ///< the assigned or returned value, or the condition
  Block body{};
  Block other{};  ///< a branch's alternative, or the assignments that end each iteration of a loop
  std::optional<LoopBounds> bounds{};
  bool is_do_while = false;
  Distribution distribution = Distribution::none;
  /// Of a closure. A callback's follow its counter, and its body starts by binding each to an argument.
  std::vector<Var> parameters{};
};

struct Function {
  enum class Kind { helper, kernel, launcher };

  Kind kind = Kind::helper;
  std::string name{};
  Type result{};
  std::vector<Var> parameters{};
  Block body{};
  std::string note{};
  int parallelism = 0;  ///< that of the Nest whose iterations the kernel runs
  bool only_reduces = false;
  bool is_restricted = false;  ///< its pointers do not overlap
  /// "Team" or "Tiling" for a kernel that is a template. Its first parameter is then `team` or `tiling`.
  std::string schedule{};
};

struct Record {
  std::string name;
  std::vector<std::pair<std::string, Type>> fields;
  bool is_union = false;
};

/// Owns what expressions point to.
struct Program {
  std::deque<Variable> variables;
  std::deque<Function> functions;
  std::vector<Record> records;
  std::set<std::pair<int, std::string>> omissions;  ///< the calls that are left out, with their lines
  Function entry;
  int line = 0;           ///< the entry function's line
  bool is_plain = false;  ///< see Style::plain

  Var declare(std::string name, Type type, Variable::Storage storage = Variable::Storage::local,
              Expr initial = {});
};

Expr make(Node node);
Expr number(int64_t value, const Type& type = int_type());
Expr zero_of(const Type& type);
Expr real_number(double value, const Type& type);
/// Text that the compiler does not look into.
Expr verbatim(std::string text, const Type& type);
Expr use(Var variable);
Expr convert(const Expr& value, const Type& type);
/// Converts the operands as C does, and folds constants and identities.
Expr binary(const Expr& left, const std::string& operation, const Expr& right);
Expr negation(const Expr& condition);
Expr ternary(const Expr& condition, const Expr& yes, const Expr& no);
Expr call(std::string name, const Type& type, std::vector<Expr> arguments);
/// `name` is "smaller" or "larger". As with std::min and std::max, `a` wins a tie or a comparison with NaN.
Expr extreme(const std::string& name, const Expr& a, const Expr& b);
/// A null index stands for `*base`.
Expr element(const Expr& base, const Expr& index = {});
/// `type{members}`
Expr aggregate(const Type& type, std::vector<Expr> members);
Expr address_of(const Expr& place);
/// Memory for as long as the launcher runs, which alone can take it.
Expr heap_array(const Type& element_type, const Expr& length);
bool is_heap_array(const Expr& expression);

Statement assign(const Expr& target, const Expr& value, int line = 0, std::string operation = {});
Statement evaluate(const Expr& effect);
Statement branch(const Expr& condition, Block yes, Block no = {}, int line = 0);
/// for (counter = 0; counter < count; ++counter)
Statement counted_loop(Var counter, const Expr& count, Block body, int line);
/// A counted loop whose iterations `distributor` hands out.
Statement callback_loop(std::string distributor, Var counter, const Expr& count, Block body);
Statement closure(std::string name, std::vector<Var> parameters, Block body);
Statement return_of(const Expr& value);
void append(Block& block, const Block& more);

std::optional<int64_t> constant_value(const Expr& expression);
bool same(const Expr& a, const Expr& b);
bool is(const Expr& expression, Node::Kind kind, std::string_view text = {});
/// Whether its first operand decides which of the others are evaluated: `?:`, `&&` or `||`.
bool short_circuits(const Expr& expression);
/// The variable, or null if the expression is anything but a variable.
Var variable_of(const Expr& expression);
/// Strips the casts that change no value.
Expr uncast(const Expr& expression);
/// What an assignment leaves in its target.
Expr assigned_value(const Statement& assignment);

bool any_node(const Expr& expression, const std::function<bool(const Expr&)>& test);
void for_each_statement(const Block& block, const std::function<void(const Statement&)>& visit);
/// The statement's expressions, without those of the statements nested in it.
std::vector<Expr> expressions_of(const Statement& statement);
bool any_node(const Block& block, const std::function<bool(const Expr&)>& test);

/// Gives the replacement of a node, or null to go on to its operands.
using Rule = std::function<Expr(const Expr&)>;
Expr rewrite(const Expr& expression, const Rule& rule);
void rewrite(Block& block, const Rule& rule);
Rule replacing(const Expr& old, const Expr& replacement);

}  // namespace perceptile::translate::compiler
