#include "translate/compiler/counting.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "translate/compiler/flow.hpp"

namespace perceptile::translate::compiler {
namespace {

struct Stride {
  Expr amount;
  bool down;
};

/// A loop's test, as `variable COMPARISON end`.
struct Bound {
  Var variable;
  std::string comparison;
  Expr end;
};

Expr widened(const Expr& value) { return convert(value, wide_type()); }

/// Without casts between whole numbers that are no narrower.
Expr unwidened(const Expr& value) {
  const bool widens = is(value, Node::Kind::cast) && value->operands[0]->type.is_whole() &&
                      (value->type.is_real() || value->type.bytes >= value->operands[0]->type.bytes);
  return widens ? unwidened(value->operands[0]) : value;
}

/// For `v += amount` and its like.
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
    const int own = same(unwidened(sum->operands[0]), statement.target) ? 0 : 1;
    if (!same(unwidened(sum->operands[own]), statement.target) || (own == 1 && stride.down))
      return std::nullopt;
    stride.amount = sum->operands[1 - own];
  } else if (statement.operation != "+" && !stride.down) {
    return std::nullopt;
  }
  if (!stride.amount->type.is_whole()) return std::nullopt;
  stride.amount = unwidened(stride.amount);
  const int64_t known = constant_value(stride.amount).value_or(0);
  return known < 0 ? Stride{number(-known, stride.amount->type), !stride.down} : stride;
}

/// The variables that every iteration moves by the same amount.
using Inductions = std::map<Var, Stride, InOrderOfCreation>;

Inductions inductions_of(const Statement& loop) {
  const Variables changed = assigned({loop});
  Inductions found;
  Variables irregular;
  for (const Block* part : {&loop.body, &loop.other}) {
    bool may_be_skipped = false;
    for (const Statement& statement : *part) {
      const std::optional<Stride> stride = stride_of(statement);
      may_be_skipped = may_be_skipped || jumps({statement}, Statement::Kind::skip);
      if (!stride || may_be_skipped || touches_memory(stride->amount) ||
          !(used(stride->amount) & changed).empty()) {
        irregular = std::move(irregular) | assigned({statement});
      } else if (const auto [sum, is_new] = found.emplace(variable_of(statement.target), *stride); !is_new) {
        sum->second.amount = binary(widened(sum->second.amount), stride->down == sum->second.down ? "+" : "-",
                                    widened(stride->amount));
      }
    }
  }
  for (const Var variable : irregular) found.erase(variable);
  return found;
}

std::vector<Expr> conjuncts(const Expr& condition) {
  const Expr inner = uncast(condition);
  if (!is(inner, Node::Kind::binary, "&&")) return {inner};
  std::vector<Expr> found = conjuncts(inner->operands[0]);
  for (const Expr& more : conjuncts(inner->operands[1])) found.push_back(more);
  return found;
}

std::optional<Bound> bound_of(const Expr& test, const Variables& changed) {
  const Expr inner = is(test, Node::Kind::cast) ? test->operands[0] : test;
  if (variable_of(inner) != nullptr && inner->type.is_whole())
    return Bound{variable_of(inner), "!=", number(0, inner->type)};
  if (!is(test, Node::Kind::binary) || test->type != bool_type() || test->text == "==" || test->text == "||")
    return std::nullopt;
  for (const int side : {0, 1}) {
    Bound bound{nullptr, test->text, test->operands[1 - side]};
    if (side == 1 && bound.comparison != "!=") bound.comparison[0] = bound.comparison[0] == '<' ? '>' : '<';
    Expr own = unwidened(test->operands[side]);
    if (is(own, Node::Kind::binary, "+") && own->type.is_whole() && bound.end->type.is_whole()) {
      bound.end = binary(widened(bound.end), "-", widened(own->operands[1]));
      own = unwidened(own->operands[0]);
    }
    bound.variable = variable_of(own);
    if (bound.variable != nullptr && (used(bound.end) & changed).empty()) return bound;
  }
  return std::nullopt;
}

/// The first value past the end, or null if the variable does not head for the bound.
Expr limit_of(const Bound& bound, const Stride& stride) {
  Expr end = bound.end;
  const bool is_inclusive = bound.comparison.size() == 2 && bound.comparison != "!=";
  if (bound.comparison == "!=")
    return constant_value(stride.amount) == 1 && !end->type.is_real() ? end : nullptr;
  if (bound.comparison[0] != (stride.down ? '>' : '<') || constant_value(stride.amount) == 0) return nullptr;
  // An unsigned number that steps below 0 passes the test again.
  const bool may_wrap = stride.down && end->type.is_whole() && !end->type.is_signed;
  const int64_t lowest = constant_value(end).value_or(0) + (is_inclusive ? 0 : 1);
  if (may_wrap && lowest < constant_value(stride.amount).value_or(INT64_MAX)) return nullptr;
  if (end->type.is_real()) {
    const Type exact{Type::Kind::real, "double", 8, true};
    end = widened(call(is_inclusive == stride.down ? "ceil" : "floor", exact, {convert(end, exact)}));
  }
  return is_inclusive
             ? binary(end->type.is_pointer() ? end : widened(end), stride.down ? "-" : "+", number(1))
             : end;
}

/// For `low < high`, where the two approach each other by ones. Otherwise null.
Expr steps_until_meeting(const Expr& test, const Inductions& inductions) {
  if (!is(test, Node::Kind::binary, "<") && !is(test, Node::Kind::binary, ">")) return nullptr;
  const Expr& low = test->operands[test->text == "<" ? 0 : 1];
  const Expr& high = test->operands[test->text == "<" ? 1 : 0];
  const auto moves = [&](const Expr& end, bool down) {
    const auto own = variable_of(end) != nullptr ? inductions.find(variable_of(end)) : inductions.end();
    return own != inductions.end() && own->second.down == down && constant_value(own->second.amount) == 1;
  };
  return moves(low, false) && moves(high, true) ? trip_count({nullptr, low, high, number(2), false})
                                                : nullptr;
}

class Counter {
 public:
  Counter(Statement loop, Block& before, Program& program)
      : loop_(std::move(loop)), before_(before), program_(program) {}

  /// Appends the loop, and what must follow it.
  void finish() {
    if (loop_.tests_last) peel();
    if (!loop_.counting && !loop_.tests_last) recognise();
    const Block after = loop_.counting ? close_inductions() : Block{};
    if (loop_.counting && !jumps(loop_.body, Statement::Kind::skip))
      append(loop_.body, std::exchange(loop_.other, {}));
    before_.push_back(std::move(loop_));
    append(before_, after);
  }

 private:
  [[nodiscard]] bool ends_early() const {
    return jumps(loop_.body, Statement::Kind::leave) || jumps(loop_.body, Statement::Kind::finish);
  }

  /// A do loop that counts is its first iteration, and then a while loop.
  void peel() {
    const std::optional<Bound> bound = bound_of(uncast(loop_.value), assigned({loop_}));
    if (!bound || !inductions_of(loop_).contains(bound->variable) || !stores(loop_.body) || ends_early())
      return;
    if (jumps(loop_.body, Statement::Kind::skip)) return;
    append(before_, loop_.body);
    loop_.tests_last = false;
  }

  void recognise() {
    if (!loop_.value && !loop_.body.empty()) {
      const Statement first = loop_.body.front();
      if (first.kind != Statement::Kind::branch || first.body.size() != 1 ||
          first.body[0].kind != Statement::Kind::leave)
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
      const std::optional<Bound> bound = bound_of(part, assigned({loop_}));
      const bool applies = bound && inductions.contains(bound->variable) &&
                           (variable == nullptr || (variable == bound->variable && is_harmless(bound->end) &&
                                                    !bound->end->type.is_pointer()));
      const Expr own = applies && (exits.empty() || is_harmless(bound->end))
                           ? limit_of(*bound, inductions.at(bound->variable))
                           : nullptr;
      if (!own) {
        exits.push_back(branch(negation(part), {{Statement::Kind::leave, loop_.line}}, {}, loop_.line));
        continue;
      }
      variable = bound->variable;
      limit = limit
                  ? extreme(inductions.at(variable).down ? "larger" : "smaller", widened(limit), widened(own))
                  : own;
      test = test ? binary(test, "&&", part) : part;
    }
    if (variable == nullptr) return;
    const Stride& stride = inductions.at(variable);
    if (take_step(variable)) {
      loop_.counting = {variable, take_start(variable), limit, stride.amount, stride.down};
      loop_.value = test;
      loop_.body.insert(loop_.body.begin(), exits.begin(), exits.end());
    } else if (exits.empty() && !ends_early() && !touches_memory(limit)) {
      // A pointer, or a variable that moves in mid-iteration, becomes one more induction.
      count_steps(trip_count({variable, use(variable), limit, stride.amount, stride.down}));
    }
  }

  void count_steps(const Expr& count) {
    const Statement counted = repeat(program_.declare("step", wide_type()), count, {}, loop_.line);
    loop_.counting = counted.counting;
    loop_.value = counted.value;
  }

  /// Removes the variable's one step, if nothing in the iteration sees its result.
  bool take_step(Var variable) {
    Block all = loop_.body;
    append(all, loop_.other);
    const auto step =
        std::ranges::find_if(all, [&](const Statement& one) { return assigned({one}).contains(variable); });
    const Block later(step + 1, all.end());
    const bool leaves_later = jumps(later, Statement::Kind::leave) || jumps(later, Statement::Kind::finish);
    if (variable->type.is_pointer() || mentioned(later).contains(variable) || leaves_later) return false;
    const std::ptrdiff_t in_other = step - all.begin() - std::ssize(loop_.body);
    if (in_other >= 0) loop_.other.erase(loop_.other.begin() + in_other);
    if (in_other < 0) loop_.body.erase(loop_.body.end() + in_other);
    return true;
  }

  Expr take_start(Var counter) {
    Variables changed = assigned({loop_}) | Variables{counter};
    for (auto at = before_.end(); at != before_.begin();) {
      --at;
      if (at->kind > Statement::Kind::assign || holder_of(at->target) == nullptr) break;
      if (mentioned({*at}).contains(counter)) {
        const Statement& first = *at;
        const bool sets_it = first.kind == Statement::Kind::assign && first.operation.empty() &&
                             variable_of(first.target) == counter;
        if (!sets_it || !(used(first.value) & changed).empty()) break;
        Expr start = first.value;
        before_.erase(at);
        return start;
      }
      changed.insert(holder_of(at->target));
    }
    before_.push_back(
        assign(use(program_.declare(counter->name + "_start", counter->type)), use(counter), loop_.line));
    return before_.back().target;
  }

  /// Each iteration gets its own copy of an induction, and the original moves once, after the loop.
  Block close_inductions() {
    const Counting counting = *loop_.counting;
    if (ends_early() || touches_memory(counting.start) || touches_memory(counting.limit)) return {};
    const Expr counter = use(counting.counter);
    const Expr distance =
        counting.down ? binary(counting.start, "-", counter) : binary(counter, "-", counting.start);
    const Expr iteration = binary(distance, "/", counting.step);
    Expr count = extreme("larger", without_traps(trip_count(counting)), number(0));
    Block after;
    for (const auto& [variable, stride] : inductions_of(loop_)) {
      const bool is_narrow = variable->type == int_type() && stride.amount->type == int_type();
      const Expr copy = use(program_.declare(variable->name + "_" + counting.counter->name, variable->type));
      const char* const sign = stride.down ? "-" : "+";
      rewrite(loop_.body, replacing(use(variable), copy));
      rewrite(loop_.other, replacing(use(variable), copy));
      const Expr moved = binary(is_narrow ? iteration : widened(iteration), "*", stride.amount);
      loop_.body.insert(loop_.body.begin(), assign(copy, binary(use(variable), sign, moved), loop_.line));
      if (used(count).contains(variable)) {
        after.insert(after.begin(), assign(use(program_.declare("steps", wide_type())), count, loop_.line));
        count = after.front().target;
      }
      after.push_back(
          assign(use(variable), binary(count, "*", without_traps(stride.amount)), loop_.line, sign));
      while (!loop_.other.empty() && mentioned(loop_.other).contains(variable_of(copy))) {
        const auto last = std::find_if(loop_.other.rbegin(), loop_.other.rend(), [&](const Statement& one) {
          return mentioned({one}).contains(variable_of(copy));
        });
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

/// Whether the block writes every part of `whole` before it does anything else with it.
bool overwrites(const Block& block, Var whole) {
  std::set<std::string> written;
  for (const Statement& statement : block) {
    if (jumps({statement}, Statement::Kind::skip) || jumps({statement}, Statement::Kind::leave)) return false;
    if (!mentioned({statement}).contains(whole)) continue;
    if (const auto& counting = statement.counting; counting && whole->type.is_array()) {
      const Variable part{-1, "part", *whole->type.element};
      Block body = statement.body;
      rewrite(body, replacing(element(use(whole), use(counting->counter)), use(&part)));
      const Variables own = {&part};
      return constant_value(counting->start) == 0 && constant_value(counting->limit) == whole->type.length &&
             constant_value(counting->step) == 1 && !mentioned(body).contains(whole) &&
             !live_before(body, {own, own, own}).contains(&part) && !jumps(body, Statement::Kind::leave);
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

}  // namespace

void count_loops(Block& block, Program& program) {
  Block counted;
  for (Statement& statement : block) {
    count_loops(statement.body, program);
    if (statement.kind != Statement::Kind::loop) {
      count_loops(statement.other, program);
      counted.push_back(std::move(statement));
      continue;
    }
    for (const Var whole : assigned(statement.body)) {
      if (whole->type.length > 0 && overwrites(statement.body, whole))
        statement.body.insert(statement.body.begin(),
                              {.kind = Statement::Kind::forget, .target = use(whole)});
    }
    Counter(std::move(statement), counted, program).finish();
  }
  block = std::move(counted);
}

Expr trip_count(const Counting& counting) {
  const Expr& high = counting.down ? counting.start : counting.limit;
  const Expr& low = counting.down ? counting.limit : counting.start;
  const Expr distance =
      high->type.is_pointer() ? binary(high, "-", low) : binary(widened(high), "-", widened(low));
  const Expr step = widened(counting.step);
  const Expr count = binary(binary(binary(distance, "+", step), "-", number(1)), "/", step);
  // A negative start that is compared as unsigned lies beyond the limit.
  const bool may_wrap =
      !counting.down && low->type.is_signed && !high->type.is_signed && constant_value(low).value_or(-1) < 0;
  return may_wrap ? choice(binary(low, "<", number(0)), number(0, wide_type()), count) : count;
}

Expr counter_at(const Counting& counting, const Expr& iteration) {
  const Type type = common_type(counting.counter->type, int_type());
  const Expr moved =
      constant_value(counting.step) == 1 ? iteration : binary(convert(iteration, type), "*", counting.step);
  return binary(counting.start, counting.down ? "-" : "+", moved);
}

}  // namespace perceptile::translate::compiler
