#include "translate/compiler/inspection.hpp"

#include <algorithm>
#include <utility>

#include "translate/compiler/flow.hpp"
#include "translate/source.hpp"

namespace perceptile::translate::compiler {
namespace {

/// Stands for a read of what the dry run has not written. It is harmless if nothing needs its value.
constexpr const char* stale_read = "stale";

class Inspector {
 public:
  Inspector(const Guard& guard, const Surroundings& surroundings, Program& program)
      : guard_(guard), surroundings_(surroundings), program_(program) {}

  Block block(const Block& statements) {
    const std::size_t outer = noted_.size();
    Block out;
    for (const Statement& one : statements) statement(one, out);
    noted_.resize(outer);
    return out;
  }

 private:
  [[nodiscard]] Var array_of(const Expr& pointer) const {
    const Var variable = variable_of(pointer);
    if (variable == nullptr)
      return pointer->operands.empty() ? nullptr
                                       : array_of(pointer->operands[is(pointer, Node::Kind::choice) ? 1 : 0]);
    if (arrays_of_.contains(variable)) return arrays_of_.at(variable);
    return surroundings_.definitions.contains(variable) ? array_of(surroundings_.definitions.at(variable))
                                                        : variable;
  }

  [[nodiscard]] Expr fresh(const Expr& expression) const {
    const auto is_written = [&](const Expr& base) {
      return base->type.element && written_.contains(array_of(base));
    };
    return rewrite(expression, [&](const Expr& node) {
      const bool reads = is(node, Node::Kind::element) || node->function != nullptr;
      return reads && std::ranges::any_of(node->operands, is_written) ? verbatim(stale_read, node->type)
                                                                      : nullptr;
    });
  }

  void forget(const Variables& changed) {
    for (Expr& place : noted_) {
      if (place && !(used(place) & changed).empty()) place = nullptr;
    }
  }

  void statement(Statement one, Block& out) {
    if (one.kind == Statement::Kind::loop) return loop(std::move(one), out);
    for (const Expr& expression : expressions_of(one)) note(expression, out);
    if (one.kind == Statement::Kind::evaluate) return;
    if (one.value) one.value = fresh(one.value);
    if (one.target && holder_of(one.target) == nullptr) {
      const Var array = array_of(one.target);
      written_.insert(array);
      for (const auto& [first, second] : guard_.twins) {
        if (first == array || second == array) written_.insert({first, second});
      }
      for (Expr& place : noted_) {
        if (place && depends_on_stores(place)) place = nullptr;
      }
      return;
    }
    if (one.target) one.target = fresh(one.target);
    if (one.value && one.target && one.target->type.is_pointer() && one.operation.empty())
      arrays_of_[variable_of(one.target)] = array_of(one.value);
    const std::set<Var> before = written_;
    one.body = block(one.body);
    std::set<Var> in_body = std::exchange(written_, before);
    one.other = block(one.other);
    written_.merge(in_body);
    forget(assigned({one}));
    out.push_back(std::move(one));
  }

  [[nodiscard]] bool depends_on_stores(const Expr& place) const {
    return std::ranges::any_of(place->operands, [&](const Expr& part) { return fresh(part) != part; });
  }

  void loop(Statement one, Block& out) {
    if (one.counting) {
      note(one.counting->start, out);
      note(one.counting->limit, out);
      one.counting->start = fresh(one.counting->start);
    }
    // An iteration meets what the one before it has written.
    forget(assigned({one}));
    block(one.body);
    block(one.other);
    Block test;
    if (one.value && !one.counting) test = block({branch(negation(one.value), {{Statement::Kind::leave}})});
    if (one.value) one.value = fresh(one.value);
    if (one.counting) one.counting->limit = fresh(one.counting->limit);
    one.body = block(one.body);
    one.other = block(one.other);
    const auto forks = [](const Statement& step) { return step.kind != Statement::Kind::assign; };
    if ((test.size() > 1 && one.tests_last) || std::ranges::any_of(one.other, forks))
      throw Refusal(one.line, "the loop's test or step is indexed by data");
    if (test.size() > 1) {
      one.value = nullptr;
      one.body.insert(one.body.begin(), test.begin(), test.end());
    }
    out.push_back(std::move(one));
  }

  void note(const Expr& node, Block& out) {
    const std::vector<Expr>& operands = node->operands;
    const bool is_either = is(node, Node::Kind::binary, "||");
    if (is(node, Node::Kind::choice) || is_either || is(node, Node::Kind::binary, "&&")) {
      Block second = {evaluate(operands[1])};
      Block third = operands.size() > 2 ? Block{evaluate(operands[2])} : Block{};
      if (is_either) std::swap(second, third);
      return statement(branch(operands[0], second, third), out);
    }
    for (const Expr& operand : operands) note(operand, out);
    if (node->function != nullptr && touches_memory(node->function->body)) follow(node, out);
    if (!is(node, Node::Kind::element)) return;
    const auto own = std::ranges::find(guard_.unseen, array_of(node), &Unseen::array);
    const auto is_it = [&](const Expr& place) { return place && same(place, node); };
    if (own == guard_.unseen.end() || !operands[0]->type.is_pointer() || std::ranges::any_of(noted_, is_it))
      return;
    noted_.push_back(node);
    const Expr address = address_of(element(fresh(operands[0]), fresh(operands[1])));
    out.push_back(assign(own->partial, call("extended", own->partial->type, {own->partial, address})));
  }

  void follow(const Expr& invocation, Block& out) {
    const Function& helper = *invocation->function;
    Block body;
    for (std::size_t at = 0; at < helper.parameters.size(); ++at)
      body.push_back(assign(use(helper.parameters[at]), invocation->operands[at]));
    append(body, without_jumps(helper.body, Statement::Kind::finish,
                               use(program_.declare("result", helper.result)), program_));
    append(out, block(body));
  }

  const Guard& guard_;
  const Surroundings& surroundings_;
  Program& program_;
  std::map<Var, Var> arrays_of_;  ///< of the pointers that the work sets
  std::set<Var> written_;
  std::vector<Expr> noted_;  ///< places that need no second note; null once they may have moved
};

}  // namespace

Block inspection_of(const Block& work, const Guard& guard, const Surroundings& surroundings,
                    Program& program) {
  const std::vector<Unseen>& arrays = guard.unseen;
  Variables partials = guard.doubt ? used(guard.doubt) : Variables{};
  for (const Unseen& own : arrays) partials.insert(variable_of(own.partial));
  // Within a loop, a `continue` has somewhere to go.
  Block whole = {repeat(program.declare("item", int_type()), number(1),
                        Inspector(guard, surroundings, program).block(work), 0)};
  remove_dead_code(whole, partials);
  if (any_node(whole, [](const Expr& node) { return is(node, Node::Kind::call, stale_read); })) {
    if (guard.doubt) throw Refusal(0, "whether its iterations are independent depends on what they write");
    throw Refusal(arrays[0].line,
                  "which elements of " + arrays[0].array->name +
                      " it reaches depends on what the loop writes, so an overlap cannot be ruled out");
  }
  return whole.empty() ? whole : whole[0].body;
}

}  // namespace perceptile::translate::compiler
