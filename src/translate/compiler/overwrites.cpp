#include "translate/compiler/overwrites.hpp"

#include <algorithm>
#include <map>

#include "translate/compiler/counted_loops.hpp"
#include "translate/compiler/flow.hpp"

namespace perceptile::translate::compiler {
namespace {

/// Runs a block whose loops and indices are all constant, to find the elements of an array that it writes.
class ConstantRun {
 public:
  explicit ConstantRun(Var array) : array_(array) {}

  /// Whether it wrote every element before it met anything that it cannot follow.
  bool fills(const Block& block) {
    run(block);
    return std::ssize(written_) == array_->type.length;
  }

 private:
  static constexpr int max_steps = 4096;

  [[nodiscard]] std::optional<int64_t> value_of(const Expr& expression) const {
    const Expr inner = uncast(expression);
    if (values_.contains(variable_of(inner))) return values_.at(variable_of(inner));
    if (is(inner, Node::Kind::cast) && inner->type == int_type()) return value_of(inner->operands[0]);
    const bool is_maximum = is(inner, Node::Kind::call, "larger");
    if ((!is(inner, Node::Kind::binary) && !is_maximum) || !inner->type.is_signed)
      return constant_value(inner);
    const std::optional<int64_t> left = value_of(inner->operands[0]);
    const std::optional<int64_t> right = value_of(inner->operands[1]);
    if (!left || !right) return std::nullopt;
    return is_maximum ? std::max(*left, *right)
                      : constant_value(binary(number(*left), inner->text, number(*right)));
  }

  bool run(const Block& block) {
    return std::ranges::all_of(block, [&](const Statement& one) { return run(one); });
  }

  bool run(const Statement& statement) {
    if (++steps_ > max_steps || jumps({statement}, Statement::Kind::jump_continue) ||
        jumps({statement}, Statement::Kind::jump_break))
      return false;
    const bool has_array = referenced({statement}).contains(array_);
    if (statement.bounds && has_array) return run_loop(statement);
    if (!has_array) {
      const bool is_known =
          statement.kind == Statement::Kind::assign && variable_of(statement.target) != nullptr;
      const std::optional<int64_t> value = is_known ? value_of(assigned_value(statement)) : std::nullopt;
      for (const Var variable : assigned({statement})) values_.erase(variable);
      if (value) values_[variable_of(statement.target)] = *value;
      return true;
    }
    const Expr& target = statement.target;
    if (statement.kind != Statement::Kind::assign || used(assigned_value(statement)).contains(array_) ||
        !is(target, Node::Kind::element) || variable_of(target->operands[0]) != array_)
      return false;
    const std::optional<int64_t> index = value_of(target->operands[1]);
    if (index >= 0 && index < array_->type.length) written_.insert(*index);
    return index.has_value();
  }

  bool run_loop(const Statement& loop) {
    const std::optional<int64_t> count = value_of(trip_count(*loop.bounds));
    for (int64_t at = 0; at < count.value_or(0); ++at) {
      const Statement start = assign(use(loop.bounds->counter), counter_at(*loop.bounds, number(at)));
      if (!run(start) || !run(loop.body) || !run(loop.other)) return false;
    }
    values_.erase(loop.bounds->counter);
    return count.has_value();
  }

  Var array_;
  std::map<Var, int64_t> values_;
  std::set<int64_t> written_;
  int steps_ = 0;
};

}  // namespace

bool overwrites(const Block& block, Var whole) {
  if (whole->type.is_array() && ConstantRun(whole).fills(block)) return true;
  std::set<std::string> written;
  for (const Statement& statement : block) {
    if (jumps({statement}, Statement::Kind::jump_continue) || jumps({statement}, Statement::Kind::jump_break))
      return false;
    if (!referenced({statement}).contains(whole)) continue;
    if (const auto& bounds = statement.bounds; bounds && whole->type.is_array()) {
      const Variable part{-1, "part", *whole->type.element};
      Block body = statement.body;
      rewrite(body, replacing(element(use(whole), use(bounds->counter)), use(&part)));
      const Variables live = {&part};
      return constant_value(bounds->start) == 0 && constant_value(bounds->limit) == whole->type.length &&
             constant_value(bounds->step) == 1 && !referenced(body).contains(whole) &&
             !live_before(body, {live, live, live}).contains(&part) &&
             !jumps(body, Statement::Kind::jump_break);
    }
    const Expr& target = statement.target;
    if (statement.kind != Statement::Kind::assign || !statement.operation.empty() ||
        used(statement.value).contains(whole) || target->operands.empty() ||
        variable_of(target->operands[0]) != whole)
      return false;
    const std::optional<int64_t> index = whole->type.is_array() ? constant_value(target->operands[1]) : 0;
    if (!index) return false;
    written.insert(whole->type.is_array() ? std::to_string(*index) : target->text);
    if (std::ssize(written) == whole->type.length) return true;
  }
  return false;
}

}  // namespace perceptile::translate::compiler
