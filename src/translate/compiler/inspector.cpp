#include "translate/compiler/inspector.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "translate/compiler/flow.hpp"
#include "translate/source.hpp"

namespace perceptile::translate::compiler {
namespace {

bool replaces(const Statement& statement, Var variable) {
  return statement.kind == Statement::Kind::assign && statement.operation.empty() &&
         variable_of(statement.target) == variable && !used(statement.value).contains(variable);
}

bool references(const Statement& statement, Var variable) {
  return std::ranges::any_of(expressions_of(statement),
                             [&](const Expr& expression) { return used(expression).contains(variable); });
}

Block with_checks_of(const Block& block, Var variable, const Expr& is_set, const Expr& violation) {
  Block out;
  for (Statement statement : block) {
    const bool sets = replaces(statement, variable);
    const bool is_loop = statement.kind == Statement::Kind::loop;
    const bool undefines = statement.kind == Statement::Kind::undefine;
    const bool names_it = references(statement, variable);
    if ((names_it && !sets && !undefines) || (is_loop && referenced(statement.other).contains(variable)))
      out.push_back(branch(negation(is_set), {assign(violation, number(1)), {Statement::Kind::jump_return}}));
    statement.body = with_checks_of(statement.body, variable, is_set, violation);
    if (!is_loop) statement.other = with_checks_of(statement.other, variable, is_set, violation);
    out.push_back(std::move(statement));
    if (sets || (undefines && names_it)) out.push_back(assign(is_set, number(sets ? 1 : 0)));
  }
  return out;
}

Expr without_integer_casts(const Expr& value) {
  const bool converts = is(value, Node::Kind::cast) && value->type.is_integral() && value->type.bytes >= 4 &&
                        value->operands[0]->type.is_integral();
  return converts ? without_integer_casts(value->operands[0]) : value;
}

std::optional<Segment> segment_of(const Expr& start, const Expr& limit, const Expr& row) {
  const Expr first = without_integer_casts(start);
  if (!is(first, Node::Kind::element) || variable_of(first->operands[0]) == nullptr ||
      !first->type.is_integral() || !same(uncast(first->operands[1]), row) ||
      !same(without_integer_casts(limit), element(first->operands[0], binary(row, "+", number(1)))))
    return std::nullopt;
  return Segment{variable_of(first->operands[0]), binary(first, ">", without_integer_casts(limit))};
}

/// Stands for a read of what the dry run has not written. It is harmless if nothing needs its value.
constexpr const char* stale_read = "stale";

class Inspector {
 public:
  Inspector(const Guard& guard, const Environment& environment, Program& program)
      : guard_(guard), environment_(environment), program_(program) {}

  Block visit_block(const Block& statements) {
    const std::size_t outer = recorded_.size();
    const std::size_t outer_stores = forwarded_.size();
    Block out;
    for (const Statement& statement : statements) visit_statement(statement, out);
    recorded_.resize(outer);
    forwarded_.resize(outer_stores);
    return out;
  }

 private:
  [[nodiscard]] Var array_of(const Expr& pointer) const {
    const Var variable = variable_of(pointer);
    if (variable == nullptr)
      return pointer->operands.empty()
                 ? nullptr
                 : array_of(pointer->operands[is(pointer, Node::Kind::ternary) ? 1 : 0]);
    if (arrays_of_.contains(variable)) return arrays_of_.at(variable);
    return environment_.definitions.contains(variable) ? array_of(environment_.definitions.at(variable))
                                                       : variable;
  }

  [[nodiscard]] Expr with_stale_reads_marked(const Expr& expression) const {
    const auto is_written = [&](const Expr& base) {
      return base->type.element && written_.contains(array_of(base));
    };
    return rewrite(expression, [&](const Expr& node) {
      for (const auto& [place, value] : forwarded_) {
        if (place && same(place, node)) return value;
      }
      const bool reads = is(node, Node::Kind::element) || node->function != nullptr;
      return reads && std::ranges::any_of(node->operands, is_written) ? verbatim(stale_read, node->type)
                                                                      : nullptr;
    });
  }

  void invalidate(const Variables& changed) {
    for (Expr& place : recorded_) {
      if (place && !(used(place) & changed).empty()) place = nullptr;
    }
    for (auto& [place, value] : forwarded_) {
      if (place && !(used(place) & changed).empty()) place = nullptr;
    }
  }

  /// The dry run keeps a stored value in a variable, for as long as the work would read it back.
  void visit_store(const Statement& store, Block& out) {
    const Expr& target = store.target;
    const bool is_forwarded =
        is(target, Node::Kind::element) && target->type.is_number() &&
        std::ranges::none_of(target->operands, [](const Expr& part) { return touches_memory(part); });
    const Expr stored = is_forwarded ? use(program_.declare("stored", target->type)) : nullptr;
    if (stored) out.push_back(assign(stored, with_stale_reads_marked(assigned_value(store))));
    const Var array = array_of(target);
    written_.insert(array);
    for (const auto& [first, second] : guard_.aliases) {
      if (first == array || second == array) written_.insert({first, second});
    }
    for (auto& [place, value] : forwarded_) {
      if (place && guard_.may_be_one(array_of(place), array)) place = nullptr;
    }
    for (Expr& place : recorded_) {
      if (place && depends_on_stores(place)) place = nullptr;
    }
    if (stored) forwarded_.emplace_back(target, stored);
  }

  void visit_statement(Statement statement, Block& out) {
    if (statement.kind == Statement::Kind::loop) return visit_loop(std::move(statement), out);
    for (const Expr& expression : expressions_of(statement)) record_addresses(expression, out);
    if (statement.kind == Statement::Kind::evaluate) return;
    if (statement.target && base_variable(statement.target) == nullptr) return visit_store(statement, out);
    if (statement.value) statement.value = with_stale_reads_marked(statement.value);
    if (statement.target) statement.target = with_stale_reads_marked(statement.target);
    if (statement.value && statement.target && statement.target->type.is_pointer() &&
        statement.operation.empty())
      arrays_of_[variable_of(statement.target)] = array_of(statement.value);
    const std::set<Var> before = written_;
    statement.body = visit_block(statement.body);
    std::set<Var> in_body = std::exchange(written_, before);
    statement.other = visit_block(statement.other);
    written_.merge(in_body);
    invalidate(assigned({statement}));
    out.push_back(std::move(statement));
  }

  [[nodiscard]] bool depends_on_stores(const Expr& place) const {
    return std::ranges::any_of(place->operands,
                               [&](const Expr& part) { return with_stale_reads_marked(part) != part; });
  }

  void visit_loop(Statement statement, Block& out) {
    if (statement.bounds) {
      record_addresses(statement.bounds->start, out);
      record_addresses(statement.bounds->limit, out);
      statement.bounds->start = with_stale_reads_marked(statement.bounds->start);
    }
    // An iteration sees the stores of the one before it, so a first pass collects them.
    invalidate(assigned({statement}));
    visit_block(statement.body);
    visit_block(statement.other);
    Block test;
    if (statement.value && !statement.bounds)
      test = visit_block({branch(negation(statement.value), {{Statement::Kind::jump_break}})});
    if (statement.value) statement.value = with_stale_reads_marked(statement.value);
    if (statement.bounds) statement.bounds->limit = with_stale_reads_marked(statement.bounds->limit);
    statement.body = visit_block(statement.body);
    statement.other = visit_block(statement.other);
    const auto forks = [](const Statement& step) { return step.kind != Statement::Kind::assign; };
    if ((test.size() > 1 && statement.is_do_while) || std::ranges::any_of(statement.other, forks))
      throw Refusal(statement.line, "the loop's test or step is indexed by data");
    if (test.size() > 1) {
      statement.value = nullptr;
      statement.body.insert(statement.body.begin(), test.begin(), test.end());
    }
    out.push_back(std::move(statement));
  }

  void record_addresses(const Expr& node, Block& out) {
    const std::vector<Expr>& operands = node->operands;
    const bool is_either = is(node, Node::Kind::binary, "||");
    if (is(node, Node::Kind::ternary) || is_either || is(node, Node::Kind::binary, "&&")) {
      Block second = {evaluate(operands[1])};
      Block third = operands.size() > 2 ? Block{evaluate(operands[2])} : Block{};
      if (is_either) std::swap(second, third);
      return visit_statement(branch(operands[0], second, third), out);
    }
    for (const Expr& operand : operands) record_addresses(operand, out);
    if (node->function != nullptr && touches_memory(node->function->body)) inline_call(node, out);
    if (!is(node, Node::Kind::element)) return;
    const auto indirect = std::ranges::find(guard_.indirect_arrays, array_of(node), &IndirectArray::array);
    const auto is_it = [&](const Expr& place) { return place && same(place, node); };
    if (indirect == guard_.indirect_arrays.end() || !operands[0]->type.is_pointer() ||
        std::ranges::any_of(recorded_, is_it))
      return;
    recorded_.push_back(node);
    const Expr address =
        address_of(element(with_stale_reads_marked(operands[0]), with_stale_reads_marked(operands[1])));
    out.push_back(
        assign(indirect->partial, call("extended", indirect->partial->type, {indirect->partial, address})));
  }

  void inline_call(const Expr& invocation, Block& out) {
    const Function& helper = *invocation->function;
    Block body;
    for (std::size_t at = 0; at < helper.parameters.size(); ++at)
      body.push_back(assign(use(helper.parameters[at]), invocation->operands[at]));
    append(body, without_jumps(helper.body, Statement::Kind::jump_return,
                               use(program_.declare("result", helper.result)), program_));
    append(out, visit_block(body));
  }

  const Guard& guard_;
  const Environment& environment_;
  Program& program_;
  std::map<Var, Var> arrays_of_;  ///< the array behind each pointer that the work sets
  std::set<Var> written_;
  std::vector<Expr> recorded_;  ///< addresses that are already recorded; null once they may have moved
  std::vector<std::pair<Expr, Expr>>
      forwarded_;  ///< places, null once they may have changed, and their values
};

}  // namespace

bool seems_privatisable(const Statement& loop, Var variable, bool starts_unset) {
  std::optional<bool> is_set_first;
  bool is_searched_for = false;
  for_each_statement(loop.body, [&](const Statement& statement) {
    if (!is_set_first && references(statement, variable)) is_set_first = replaces(statement, variable);
    is_searched_for = is_searched_for || (statement.kind == Statement::Kind::loop &&
                                          assigned(statement.body).contains(variable));
  });
  return variable->type.is_number() && is_set_first == true && (starts_unset || is_searched_for);
}

Block with_read_checks(const Block& work, const Variables& variables, const Expr& violation,
                       Program& program) {
  Block block = work;
  for (const Var variable : variables)
    block = with_checks_of(block, variable, use(program.declare(variable->name + "_is_set", bool_type())),
                           violation);
  return without_jumps(block, Statement::Kind::jump_return, nullptr, program);
}

std::map<std::size_t, Segment> segments_of(const Statement& loop) {
  std::map<Var, Expr, InOrderOfCreation> values;  // each variable's value in terms of the outer counter
  const auto expanded = [&](const Expr& expression) {
    return rewrite(expression, [&](const Expr& node) {
      return node->variable != nullptr && values.contains(node->variable) ? values.at(node->variable)
                                                                          : nullptr;
    });
  };
  const auto by_ones = [](const Statement& statement) {
    return statement.bounds && constant_value(statement.bounds->step) == 1;
  };
  const Variables changed = assigned(loop.body);
  std::map<std::size_t, Segment> found;
  for (std::size_t at = 0; by_ones(loop) && at < loop.body.size(); ++at) {
    const Statement& statement = loop.body[at];
    if (jumps({statement}, Statement::Kind::jump_continue)) break;
    if (by_ones(statement) && !statement.bounds->down) {
      const std::optional<Segment> segment = segment_of(
          expanded(statement.bounds->start), expanded(statement.bounds->limit), use(loop.bounds->counter));
      if (segment && !changed.contains(segment->offsets)) found.emplace(at, *segment);
    }
    const Var defined = statement.target ? variable_of(statement.target) : nullptr;
    const Expr value =
        defined != nullptr && replaces(statement, defined) ? expanded(statement.value) : nullptr;
    for (const Var variable : assigned({statement})) values.erase(variable);
    if (value && (used(value) & changed).empty()) values[defined] = value;
  }
  return found;
}

Block inspection_of(const Block& work, const Guard& guard, const Environment& environment, Program& program) {
  const std::vector<IndirectArray>& arrays = guard.indirect_arrays;
  Variables partials = guard.violation ? used(guard.violation) : Variables{};
  for (const IndirectArray& indirect : arrays) partials.insert(variable_of(indirect.partial));
  // The work is wrapped in a loop, so that a `continue` has a target.
  Block whole = {counted_loop(program.declare("item", int_type()), number(1),
                              Inspector(guard, environment, program).visit_block(work), 0)};
  remove_dead_code(whole, partials);
  if (any_node(whole, [](const Expr& node) { return is(node, Node::Kind::call, stale_read); })) {
    if (guard.violation)
      throw Refusal(0, "whether its iterations are independent depends on what they write");
    throw Refusal(arrays[0].line, fmt::format("which elements of {} it reaches depends on what the loop "
                                              "writes, so an overlap cannot be ruled out",
                                              arrays[0].array->name));
  }
  return whole.empty() ? whole : whole[0].body;
}

}  // namespace perceptile::translate::compiler
