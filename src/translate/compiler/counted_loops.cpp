#include "translate/compiler/counted_loops.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "translate/compiler/flow.hpp"
#include "translate/compiler/overwrites.hpp"

namespace perceptile::translate::compiler {
namespace {

struct Stride {
  Expr amount;
  bool down;
};

/// A loop's test, as `variable COMPARISON end`.
struct ExitTest {
  Var variable;
  std::string comparison;
  Expr end;
};

Expr widened(const Expr& value) { return convert(value, int64_type()); }

/// Strips the casts that widen an integer.
Expr unwidened(const Expr& value) {
  const bool widens = is(value, Node::Kind::cast) && value->operands[0]->type.is_integral() &&
                      (value->type.is_real() || value->type.bytes >= value->operands[0]->type.bytes);
  return widens ? unwidened(value->operands[0]) : value;
}

/// Recognises `v += amount`, `v = v - amount` and the like.
std::optional<Stride> stride_of(const Statement& statement) {
  if (statement.kind != Statement::Kind::assign || variable_of(statement.target) == nullptr)
    return std::nullopt;
  const Type& type = statement.target->type;
  if (type.kind != Type::Kind::integer && !type.is_pointer()) return std::nullopt;
  Stride stride{statement.value, statement.operation == "-"};
  if (statement.operation.empty()) {
    const Expr sum = is(statement.value, Node::Kind::cast) ? statement.value->operands[0] : statement.value;
    stride.down = is(sum, Node::Kind::binary, "-");
    if (!stride.down && !is(sum, Node::Kind::binary, "+")) return std::nullopt;
    const int side = same(unwidened(sum->operands[0]), statement.target) ? 0 : 1;
    if (!same(unwidened(sum->operands[side]), statement.target) || (side == 1 && stride.down))
      return std::nullopt;
    stride.amount = sum->operands[1 - side];
  } else if (statement.operation != "+" && !stride.down) {
    return std::nullopt;
  }
  if (!stride.amount->type.is_integral()) return std::nullopt;
  stride.amount = unwidened(stride.amount);
  const int64_t known = constant_value(stride.amount).value_or(0);
  return known < 0 ? Stride{number(-known, stride.amount->type), !stride.down} : stride;
}

/// The induction variables: those that every iteration moves by the same amount.
using Inductions = std::map<Var, Stride, InOrderOfCreation>;

/// How far each path through the block moves the variable, by constant steps.
struct PathStrides {
  std::set<int64_t> at_end{0}, at_continue{};
  bool is_known = true;

  void follow(const Block& block, Var variable) {
    for (const Statement& statement : block) {
      if (statement.kind == Statement::Kind::branch) {
        PathStrides other{at_end};
        follow(statement.body, variable);
        other.follow(statement.other, variable);
        at_end.merge(other.at_end);
        at_continue.merge(other.at_continue);
        is_known = is_known && other.is_known && at_end.size() <= max_paths;
      } else if (statement.kind == Statement::Kind::jump_continue) {
        at_continue.merge(at_end);
        at_end.clear();
      } else if (assigned({statement}).contains(variable)) {
        const std::optional<Stride> stride = stride_of(statement);
        const std::optional<int64_t> amount = stride ? constant_value(stride->amount) : std::nullopt;
        is_known = is_known && amount && *amount < INT32_MAX;
        if (!is_known) return;
        for (const int64_t so_far : std::exchange(at_end, {}))
          at_end.insert(stride->down ? so_far - *amount : so_far + *amount);
      }
      if (!is_known) return;
    }
  }

  static constexpr std::size_t max_paths = 16;
};

std::optional<Stride> stride_on_every_path(const Statement& loop, Var variable) {
  PathStrides paths;
  paths.follow(loop.body, variable);
  paths.at_end.merge(paths.at_continue);
  paths.follow(loop.other, variable);
  if (!paths.is_known || paths.at_end.size() != 1 || *paths.at_end.begin() == 0) return std::nullopt;
  return Stride{number(std::abs(*paths.at_end.begin()), int64_type()), *paths.at_end.begin() < 0};
}

Inductions inductions_of(const Statement& loop) {
  const Variables changed = assigned({loop});
  Inductions found;
  Variables irregular;
  for (const Block* part : {&loop.body, &loop.other}) {
    bool may_be_skipped = false;
    for (const Statement& statement : *part) {
      const std::optional<Stride> stride = stride_of(statement);
      may_be_skipped = may_be_skipped || jumps({statement}, Statement::Kind::jump_continue);
      if (!stride || may_be_skipped || touches_memory(stride->amount) ||
          !(used(stride->amount) & changed).empty()) {
        irregular = std::move(irregular) | assigned({statement});
      } else if (const auto [sum, is_new] = found.emplace(variable_of(statement.target), *stride); !is_new) {
        sum->second.amount = binary(widened(sum->second.amount), stride->down == sum->second.down ? "+" : "-",
                                    widened(stride->amount));
      }
    }
  }
  for (const Var variable : irregular) {
    found.erase(variable);
    if (const std::optional<Stride> stride = stride_on_every_path(loop, variable))
      found.emplace(variable, *stride);
  }
  return found;
}

std::vector<Expr> conjuncts(const Expr& condition) {
  const Expr inner = uncast(condition);
  if (!is(inner, Node::Kind::binary, "&&")) return {inner};
  std::vector<Expr> found = conjuncts(inner->operands[0]);
  for (const Expr& more : conjuncts(inner->operands[1])) found.push_back(more);
  return found;
}

std::optional<ExitTest> exit_test_of(const Expr& test, const Variables& changed) {
  const Expr inner = is(test, Node::Kind::cast) ? test->operands[0] : test;
  if (variable_of(inner) != nullptr && inner->type.is_integral())
    return ExitTest{variable_of(inner), "!=", number(0, inner->type)};
  if (!is(test, Node::Kind::binary) || test->type != bool_type() || test->text == "==" || test->text == "||")
    return std::nullopt;
  for (const int side : {0, 1}) {
    ExitTest exit_test{nullptr, test->text, test->operands[1 - side]};
    if (side == 1 && exit_test.comparison != "!=")
      exit_test.comparison[0] = exit_test.comparison[0] == '<' ? '>' : '<';
    Expr counted = unwidened(test->operands[side]);
    if (is(counted, Node::Kind::binary, "+") && counted->type.is_integral() &&
        exit_test.end->type.is_integral()) {
      exit_test.end = binary(widened(exit_test.end), "-", widened(counted->operands[1]));
      counted = unwidened(counted->operands[0]);
    }
    exit_test.variable = variable_of(counted);
    if (exit_test.variable != nullptr && (used(exit_test.end) & changed).empty()) return exit_test;
  }
  return std::nullopt;
}

/// The first value past the end, or null if the variable does not head for the bound.
Expr limit_of(const ExitTest& exit_test, const Stride& stride) {
  Expr end = exit_test.end;
  const bool is_inclusive = exit_test.comparison.size() == 2 && exit_test.comparison != "!=";
  if (exit_test.comparison == "!=")
    return constant_value(stride.amount) == 1 && !end->type.is_real() ? end : nullptr;
  if (exit_test.comparison[0] != (stride.down ? '>' : '<') || constant_value(stride.amount) == 0)
    return nullptr;
  // An unsigned number that steps below 0 passes the test again.
  const bool may_wrap = stride.down && end->type.is_integral() && !end->type.is_signed;
  const int64_t lowest = constant_value(end).value_or(0) + (is_inclusive ? 0 : 1);
  if (may_wrap && lowest < constant_value(stride.amount).value_or(INT64_MAX)) return nullptr;
  if (end->type.is_real()) {
    const Type exact = double_type();
    end = widened(call(is_inclusive == stride.down ? "ceil" : "floor", exact, {convert(end, exact)}));
  }
  return is_inclusive
             ? binary(end->type.is_pointer() ? end : widened(end), stride.down ? "-" : "+", number(1))
             : end;
}

/// The trip count of `while (low < high)`, where each iteration moves both one step inward. Otherwise null.
Expr steps_until_meeting(const Expr& test, const Inductions& inductions) {
  if (!is(test, Node::Kind::binary, "<") && !is(test, Node::Kind::binary, ">")) return nullptr;
  const Expr& low = test->operands[test->text == "<" ? 0 : 1];
  const Expr& high = test->operands[test->text == "<" ? 1 : 0];
  const auto moves = [&](const Expr& end, bool down) {
    const auto induction = variable_of(end) != nullptr ? inductions.find(variable_of(end)) : inductions.end();
    return induction != inductions.end() && induction->second.down == down &&
           constant_value(induction->second.amount) == 1;
  };
  return moves(low, false) && moves(high, true)
             ? trip_count({.counter = nullptr, .start = low, .limit = high, .step = number(2), .down = false})
             : nullptr;
}

class LoopCanonicaliser {
 public:
  LoopCanonicaliser(Statement loop, Block& before, Program& program)
      : loop_(std::move(loop)), before_(before), program_(program) {}

  /// Appends the loop, and what must follow it.
  void finish() {
    if (loop_.is_do_while) peel();
    if (!loop_.bounds && !loop_.is_do_while) hoist_strides();
    if (!loop_.bounds && !loop_.is_do_while) recognise();
    const Block after = loop_.bounds ? substitute_inductions() : Block{};
    if (loop_.bounds && !jumps(loop_.body, Statement::Kind::jump_continue))
      append(loop_.body, std::exchange(loop_.other, {}));
    before_.push_back(std::move(loop_));
    append(before_, after);
  }

 private:
  [[nodiscard]] bool ends_early() const {
    return jumps(loop_.body, Statement::Kind::jump_break) || jumps(loop_.body, Statement::Kind::jump_return);
  }

  /// Reads a stride from memory once, if no store of the loop has a type that could change it.
  void hoist_strides() {
    const Variables changed = assigned({loop_});
    const auto may_change = [&](const Expr& load) {
      bool found = false;
      for_each_statement(Block{loop_}, [&](const Statement& statement) {
        if (!statement.target || base_variable(statement.target) != nullptr) return;
        found = found || may_alias(statement.target->type, load->type);
      });
      return found;
    };
    if (!loop_.value || ends_early() || jumps(loop_.body, Statement::Kind::jump_continue)) return;
    for (Block* part : {&loop_.body, &loop_.other}) {
      for (Statement& statement : *part) {
        const std::optional<Stride> stride = stride_of(statement);
        const Expr load = stride ? stride->amount : nullptr;
        if (!load || !is(load, Node::Kind::element) || !(used(load) & changed).empty() || may_change(load) ||
            !touches_memory(load) || !std::ranges::all_of(load->operands, is_speculatable))
          continue;
        const Expr once = use(program_.declare("stride", load->type));
        before_.push_back(assign(once, ternary(loop_.value, load, number(1)), loop_.line));
        statement.value = rewrite(statement.value, replacing(load, once));
      }
    }
  }

  /// Peels the first iteration off a counted do loop, which leaves a while loop.
  void peel() {
    const std::optional<ExitTest> exit_test = exit_test_of(uncast(loop_.value), assigned({loop_}));
    if (!exit_test || !inductions_of(loop_).contains(exit_test->variable) || !stores(loop_.body) ||
        ends_early())
      return;
    if (jumps(loop_.body, Statement::Kind::jump_continue)) return;
    append(before_, loop_.body);
    loop_.is_do_while = false;
  }

  void recognise() {
    if (!loop_.value && !loop_.body.empty()) {
      const Statement first = loop_.body.front();
      if (first.kind != Statement::Kind::branch || first.body.size() != 1 ||
          first.body[0].kind != Statement::Kind::jump_break)
        return;
      loop_.value = negation(first.value);
      loop_.body.erase(loop_.body.begin());
      loop_.body.insert(loop_.body.begin(), first.other.begin(), first.other.end());
    }
    if (!loop_.value) return;
    const Inductions inductions = inductions_of(loop_);
    if (const Expr count = ends_early() ? nullptr : steps_until_meeting(uncast(loop_.value), inductions)) {
      return count_steps(count);
    }
    Var variable = nullptr;
    Expr limit;
    Expr test;
    Block exits;
    for (const Expr& part : conjuncts(loop_.value)) {
      const std::optional<ExitTest> exit_test = exit_test_of(part, assigned({loop_}));
      const bool applies =
          exit_test && inductions.contains(exit_test->variable) &&
          (variable == nullptr || (variable == exit_test->variable && is_speculatable(exit_test->end) &&
                                   !exit_test->end->type.is_pointer()));
      const Expr part_limit = applies && (exits.empty() || is_speculatable(exit_test->end))
                                  ? limit_of(*exit_test, inductions.at(exit_test->variable))
                                  : nullptr;
      if (!part_limit) {
        exits.push_back(branch(negation(part), {{Statement::Kind::jump_break, loop_.line}}, {}, loop_.line));
        continue;
      }
      variable = exit_test->variable;
      limit = limit ? extreme(inductions.at(variable).down ? "larger" : "smaller", widened(limit),
                              widened(part_limit))
                    : part_limit;
      test = test ? binary(test, "&&", part) : part;
    }
    if (variable == nullptr) return;
    const Stride& stride = inductions.at(variable);
    if (take_step(variable)) {
      loop_.bounds = {.counter = variable,
                      .start = take_start(variable),
                      .limit = limit,
                      .step = stride.amount,
                      .down = stride.down};
      loop_.value = test;
      loop_.body.insert(loop_.body.begin(), exits.begin(), exits.end());
    } else if (exits.empty() && !ends_early() && !touches_memory(limit)) {
      // A pointer, or a variable that moves in mid-iteration, becomes one more induction.
      count_steps(trip_count({.counter = variable,
                              .start = use(variable),
                              .limit = limit,
                              .step = stride.amount,
                              .down = stride.down}));
    }
  }

  void count_steps(const Expr& count) {
    const Statement counted = counted_loop(program_.declare("step", int64_type()), count, {}, loop_.line);
    loop_.bounds = counted.bounds;
    loop_.value = counted.value;
  }

  /// Removes the variable's one step, if nothing in the iteration sees its result.
  bool take_step(Var variable) {
    Block all = loop_.body;
    append(all, loop_.other);
    const auto step = std::ranges::find_if(
        all, [&](const Statement& statement) { return assigned({statement}).contains(variable); });
    const Block later(step + 1, all.end());
    const bool leaves_later =
        jumps(later, Statement::Kind::jump_break) || jumps(later, Statement::Kind::jump_return);
    if (variable->type.is_pointer() || !step->target || referenced(later).contains(variable) || leaves_later)
      return false;
    const std::ptrdiff_t in_other = step - all.begin() - std::ssize(loop_.body);
    if (in_other >= 0) loop_.other.erase(loop_.other.begin() + in_other);
    if (in_other < 0) loop_.body.erase(loop_.body.end() + in_other);
    return true;
  }

  Expr take_start(Var counter) {
    Variables changed = assigned({loop_}) | Variables{counter};
    for (auto at = before_.end(); at != before_.begin();) {
      --at;
      if (at->kind > Statement::Kind::assign || base_variable(at->target) == nullptr) break;
      if (referenced({*at}).contains(counter)) {
        const Statement& first = *at;
        const bool sets_it = first.kind == Statement::Kind::assign && first.operation.empty() &&
                             variable_of(first.target) == counter;
        if (!sets_it || !(used(first.value) & changed).empty()) break;
        Expr start = first.value;
        before_.erase(at);
        return start;
      }
      changed.insert(base_variable(at->target));
    }
    before_.push_back(
        assign(use(program_.declare(counter->name + "_start", counter->type)), use(counter), loop_.line));
    return before_.back().target;
  }

  /// Each iteration gets its own copy of an induction, and the original moves once, after the loop.
  Block substitute_inductions() {
    const LoopBounds bounds = *loop_.bounds;
    if (ends_early() || touches_memory(bounds.start) || touches_memory(bounds.limit)) return {};
    const Expr counter = use(bounds.counter);
    const Expr distance =
        bounds.down ? binary(bounds.start, "-", counter) : binary(counter, "-", bounds.start);
    const Expr iteration = binary(distance, "/", bounds.step);
    Expr count = extreme("larger", without_traps(trip_count(bounds)), number(0));
    Block after;
    for (const auto& [variable, stride] : inductions_of(loop_)) {
      const bool is_narrow = variable->type == int_type() && stride.amount->type == int_type();
      const Expr copy = use(program_.declare(variable->name + "_" + bounds.counter->name, variable->type));
      const char* const sign = stride.down ? "-" : "+";
      rewrite(loop_.body, replacing(use(variable), copy));
      rewrite(loop_.other, replacing(use(variable), copy));
      const Expr moved = binary(is_narrow ? iteration : widened(iteration), "*", stride.amount);
      loop_.body.insert(loop_.body.begin(), assign(copy, binary(use(variable), sign, moved), loop_.line));
      if (used(count).contains(variable)) {
        after.insert(after.begin(), assign(use(program_.declare("steps", int64_type())), count, loop_.line));
        count = after.front().target;
      }
      after.push_back(
          assign(use(variable), binary(count, "*", without_traps(stride.amount)), loop_.line, sign));
      while (!loop_.other.empty() && referenced(loop_.other).contains(variable_of(copy))) {
        const auto last = std::find_if(
            loop_.other.rbegin(), loop_.other.rend(),
            [&](const Statement& statement) { return referenced({statement}).contains(variable_of(copy)); });
        if (!same(last->target, copy)) break;
        loop_.other.erase(std::next(last).base());
      }
    }
    return after;
  }

  Statement loop_;
  Block& before_;
  Program& program_;
};

}  // namespace

void canonicalise_loops(Block& block, Program& program) {
  Block counted;
  for (Statement& statement : block) {
    canonicalise_loops(statement.body, program);
    if (statement.kind != Statement::Kind::loop) {
      canonicalise_loops(statement.other, program);
      counted.push_back(std::move(statement));
      continue;
    }
    for (const Var whole : assigned(statement.body)) {
      if (whole->type.length > 0 && overwrites(statement.body, whole))
        statement.body.insert(statement.body.begin(),
                              {.kind = Statement::Kind::undefine, .target = use(whole)});
    }
    LoopCanonicaliser(std::move(statement), counted, program).finish();
  }
  block = std::move(counted);
}

Expr trip_count(const LoopBounds& bounds) {
  const Expr& high = bounds.down ? bounds.start : bounds.limit;
  const Expr& low = bounds.down ? bounds.limit : bounds.start;
  const Expr distance =
      high->type.is_pointer() ? binary(high, "-", low) : binary(widened(high), "-", widened(low));
  const Expr step = widened(bounds.step);
  const Expr count = binary(binary(binary(distance, "+", step), "-", number(1)), "/", step);
  // A negative start that is compared as unsigned lies beyond the limit.
  const bool may_wrap =
      !bounds.down && low->type.is_signed && !high->type.is_signed && constant_value(low).value_or(-1) < 0;
  return may_wrap ? ternary(binary(low, "<", number(0)), number(0, int64_type()), count) : count;
}

Expr counter_at(const LoopBounds& bounds, const Expr& iteration) {
  const Type type = common_type(bounds.counter->type, int_type());
  const Expr moved =
      constant_value(bounds.step) == 1 ? iteration : binary(convert(iteration, type), "*", bounds.step);
  return binary(bounds.start, bounds.down ? "-" : "+", moved);
}

Statement if_entered(const Statement& loop, const Block& code) {
  const Expr counter = use(loop.bounds->counter);
  return branch(rewrite(loop.value, replacing(counter, loop.bounds->start)), code,
                {assign(counter, loop.bounds->start, loop.line)}, loop.line);
}

}  // namespace perceptile::translate::compiler
