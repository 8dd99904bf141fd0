#include "translate/compiler/accesses.hpp"

#include <algorithm>
#include <utility>

#include "translate/compiler/flow.hpp"

namespace perceptile::translate::compiler {
namespace {

/// Beyond these limits, a number is taken for a hash or a power rather than an index.
constexpr int64_t max_coefficient = int64_t{1} << 30;
constexpr std::size_t max_index_terms = 48;
constexpr std::size_t max_index_degree = 9;

struct Value {
  Polynomial number;  ///< for a pointer, with its array as one of the terms
  Conditions if_true{}, if_false{};
  bool is_exact = false;  ///< it is false whenever `if_false` holds
};

struct State {
  std::map<Var, Value, InOrderOfCreation> values;
  Conditions facts, limits;
  bool is_reached = true;
};

Conditions operator+(Conditions a, const Conditions& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

class AccessCollector {
 public:
  AccessCollector(const Environment& environment, AccessOptions options, AccessSet& access_set)
      : environment_(environment), options_(options), access_set_(access_set), atoms_(access_set.atoms) {}

  void visit_loop(const Statement& loop) {
    const bool is_outermost = enclosing_.empty();
    const std::optional<LoopBounds>& bounds = loop.bounds;
    line_ = loop.line;
    const Polynomial start = bounds ? value(bounds->start).number : 0;
    for (const Var variable : is_outermost ? assigned(loop.body) : Variables{}) {
      if (variable->type.is_integral() && environment_.starts.contains(variable))
        state_.values[variable] = value(environment_.starts.at(variable));
    }
    havoc(loop, true);
    loops_.push_back(&loop);
    const State outside = state_;
    int counter = -1;
    if (bounds) counter = access_set_.counters[&loop] = add_counter(loop, start);
    if (!bounds && loop.value && !loop.is_do_while) add_facts(value(loop.value).if_true);
    enclosing_.push_back(counter >= 0 && atoms_[counter].kind == Atom::Kind::counter ? counter : -1);
    for (std::size_t at = 0; at < loop.body.size() && state_.is_reached; ++at) {
      if (is_outermost) position_ = at;
      visit_statement(loop.body[at]);
    }
    enclosing_.pop_back();
    state_ = outside;
    havoc(loop);
    visit_block(loop.other);
    if (loop.is_do_while) value(loop.value);
    loops_.pop_back();
    state_ = outside;
    havoc(loop);
    if (counter >= 0 && !is_outermost) bound_last_value(loop, start);
  }

 private:
  /// However a loop by ones ends, its counter lies between its start and its limit, as after an insertion.
  void bound_last_value(const Statement& loop, const Polynomial& start) {
    const LoopBounds& bounds = *loop.bounds;
    if (constant_value(bounds.step) != 1 || touches_memory(bounds.limit)) return;
    const Polynomial limit = value(bounds.limit).number;
    const auto& [low, high] = bounds.down ? std::pair(limit, start) : std::pair(start, limit);
    if (is_nonnegative(high - low))
      state_.values[bounds.counter] = {atoms_.add({Atom::Kind::counter, low, high})};
  }

  Polynomial unknown(const Type& type) {
    return atoms_.add({.kind = Atom::Kind::unknown, .is_unsigned = type.is_integral() && !type.is_signed});
  }

  [[nodiscard]] bool is_nonnegative(const Polynomial& number) const {
    return Facts(atoms_, state_.facts).prove(number);
  }

  [[nodiscard]] bool is_invariant(const Expr& expression) const {
    return std::ranges::none_of(used(expression),
                                [&](Var variable) { return state_.values.contains(variable); });
  }

  /// The atom of the array that `pointer` points into, or 0.
  [[nodiscard]] Polynomial array_of(const Polynomial& pointer) const {
    for (const int atom : pointer.atoms()) {
      if (atoms_[atom].kind == Atom::Kind::array) return Polynomial::of(atom);
    }
    return 0;
  }

  /// How many of its array's elements a pointer of this type points to, or 0 if a cast has made that a
  /// fraction.
  [[nodiscard]] int64_t width_of(const Polynomial& pointer, const Type& type) const {
    const Polynomial array = array_of(pointer);
    if (array == 0) return 1;
    const int64_t element_bytes = atoms_[*array.atoms().begin()].expression->type.element->bytes;
    return element_bytes > 0 && type.element->bytes % element_bytes == 0 ? type.element->bytes / element_bytes
                                                                         : 0;
  }

  void add_facts(const Conditions& facts) {
    state_.facts = std::move(state_.facts) + facts;
    state_.limits = std::move(state_.limits) + facts;
  }

  /// Whether the assignment points its target elsewhere in the array that it points into before the loop.
  bool keeps_array(const Statement& assignment, const Statement& loop) {
    if (!assignment.value || !assignment.target->type.is_pointer()) return false;
    Expr base = assignment.value;
    while (is(base, Node::Kind::cast) || is(base, Node::Kind::binary)) base = base->operands[0];
    if (same(base, assignment.target)) return true;
    return variable_of(base) != nullptr && base->type.is_pointer() &&
           !assigned({loop}).contains(variable_of(base)) &&
           array_of(value(base).number) == array_of(value(assignment.target).number);
  }

  /// Makes the variables that the loop assigns unknown. A pointer that only moves keeps its array.
  void havoc(const Statement& loop, bool is_on_entry = false) {
    Variables replaced;
    for_each_statement(Block{loop}, [&](const Statement& statement) {
      if (statement.target && statement.operation.empty() && !keeps_array(statement, loop))
        replaced = std::move(replaced) | assigned({statement});
    });
    for (const Var variable : assigned({loop})) {
      const bool moves = variable->type.is_pointer() && !replaced.contains(variable);
      const Polynomial array = moves ? array_of(value(use(variable)).number) : 0;
      const std::optional<Polynomial> place = bounded_value(loop, variable, is_on_entry);
      state_.values[variable] = {place ? *place : array + unknown(variable->type)};
    }
  }

  /// A variable that is only ever set to the counter, as in a search, stays within the counter's range. One
  /// that counts some of the iterations is at most their number: on entry, of those before the last.
  std::optional<Polynomial> bounded_value(const Statement& loop, Var variable, bool is_on_entry) {
    const std::optional<LoopBounds>& bounds = loop.bounds;
    if (!bounds || bounds->down || constant_value(bounds->step) <= 0 || variable == bounds->counter ||
        !state_.values.contains(variable) || touches_memory(bounds->start) || touches_memory(bounds->limit) ||
        !(used(bounds->start) & assigned({loop})).empty() || assigned(loop.other).contains(variable))
      return std::nullopt;
    bool holds_counter = can_represent(variable->type, bounds->counter->type);
    bool counts_iterations = variable->type.is_integral() && variable->type.bytes >= 4;
    int changes = 0;
    for_each_statement(loop.body, [&](const Statement& statement) {
      const bool repeats =
          statement.kind == Statement::Kind::loop && assigned({statement}).contains(variable);
      counts_iterations = counts_iterations && !repeats;
      const bool sets_it = (statement.target && base_variable(statement.target) == variable) ||
                           (statement.bounds && statement.bounds->counter == variable);
      if (!sets_it) return;
      holds_counter = holds_counter && statement.kind == Statement::Kind::assign &&
                      statement.operation.empty() && variable_of(uncast(statement.value)) == bounds->counter;
      counts_iterations = counts_iterations && statement.operation == "+" &&
                          constant_value(statement.value) == 1 && ++changes == 1;
    });
    if (!holds_counter && !counts_iterations) return std::nullopt;
    const Polynomial before = state_.values.at(variable).number;
    const Polynomial first = value(bounds->start).number;
    const Polynomial last = value(bounds->limit).number - 1;
    if (holds_counter)
      return atoms_.add({Atom::Kind::phi, before, atoms_.add({Atom::Kind::counter, first, last})});
    const Polynomial tally = atoms_.add(
        {Atom::Kind::counter, 0, is_on_entry ? atoms_.combine(Atom::Kind::maximum, last - first, 0) : 1});
    if (is_on_entry && loops_.empty()) access_set_.tallies[variable] = *tally.atoms().begin();
    return before + tally;
  }

  int add_counter(const Statement& loop, const Polynomial& start) {
    const LoopBounds& bounds = *loop.bounds;
    const bool has_exit =
        jumps(loop.body, Statement::Kind::jump_break) || jumps(loop.body, Statement::Kind::jump_return);
    const int sign = bounds.down ? -1 : 1;
    const Polynomial last = value(bounds.limit).number - sign;
    const Polynomial step = value(bounds.step).number;
    const bool is_plain = step == 1 && !bounds.down && !options_.counts_from_zero;
    if (!is_nonnegative(step - 1)) {
      // With no other way out, a signed counter that does not head for its limit makes the source undefined.
      const bool must_advance =
          bounds.counter->type.is_signed && bounds.counter->type.bytes >= 4 && !has_exit;
      if (!atoms_.is_on_host(step) && (atoms_.varies(step) || !must_advance))
        return *unknown({}).atoms().begin();
      if (atoms_.is_on_host(step)) access_set_.assumed.push_back(step - 1);
      state_.facts.push_back(step - 1);
    }
    const Polynomial steps = atoms_.combine(Atom::Kind::quotient, (last - start) * sign, step);
    const Polynomial atom = atoms_.add({Atom::Kind::counter, is_plain ? start : 0, is_plain ? last : steps});
    const Polynomial counter = is_plain ? atom : start + atom * step * sign;
    state_.values[bounds.counter] = {counter};
    state_.facts = std::move(state_.facts) +
                   Conditions{(last - start) * sign, is_plain ? atom - start : atom, (last - counter) * sign};
    if (atoms_.varies(start) && !is_plain)
      state_.limits = std::move(state_.limits) + split((last - counter) * sign);
    return *atom.atoms().begin();
  }

  /// min(a, b) - x >= 0 is two facts.
  [[nodiscard]] Conditions split(const Polynomial& fact) const {
    for (const int atom : fact.atoms()) {
      if (atoms_[atom].kind == Atom::Kind::minimum && fact.factor_of(atom) == 1)
        return split(fact.with(atom, atoms_[atom].left)) + split(fact.with(atom, atoms_[atom].right));
    }
    return {fact};
  }

  void visit_block(const Block& statements) {
    for (const Statement& statement : statements) {
      if (state_.is_reached) visit_statement(statement);
    }
  }

  void visit_statement(const Statement& statement) {
    line_ = statement.line;
    if (std::optional<Update> update = update_of(statement);
        update && base_variable(update->target) == nullptr) {
      value(update->operand);
      if (Access* access = visit_place(update->target)) {
        access->store = &statement;
        access->update = update;
      }
      return;
    }
    switch (statement.kind) {
      case Statement::Kind::undefine:
        if (const Var base = base_variable(statement.target)) state_.values[base] = {unknown(base->type)};
        return;
      case Statement::Kind::assign:
        return visit_assignment(statement);
      case Statement::Kind::branch:
        return visit_branch(statement);
      case Statement::Kind::loop:
        return visit_loop(statement);
      case Statement::Kind::jump_break:
        if (const int counter = enclosing_.back();
            enclosing_.size() == 1 && counter >= 0 &&
            is_nonnegative(Polynomial::of(counter) - atoms_[counter].right))
          access_set_.last_exits.insert(&statement);
        break;
      case Statement::Kind::jump_return:
        if (statement.value) {
          const Value result = value(statement.value);
          results_.emplace_back(result, state_.limits);
        }
        break;
      default:
        break;
    }
    state_.is_reached = false;
  }

  void visit_assignment(const Statement& statement) {
    const Value stored = value(assigned_value(statement));
    const Var base = base_variable(statement.target);
    if (Access* access = visit_place(statement.target)) {
      access->store = &statement;
      access->stores_invariant =
          statement.operation.empty() && is_invariant(statement.value) && !touches_memory(statement.value);
    }
    if (base != nullptr)
      state_.values[base] = base == variable_of(statement.target) ? stored : Value{unknown({})};
  }

  void visit_branch(const Statement& statement) {
    const Value condition = value(statement.value);
    if (jumps(statement.body, Statement::Kind::jump_break) ||
        jumps(statement.body, Statement::Kind::jump_return))
      classify_exit(statement, condition);
    State before = state_;
    add_facts(condition.if_true);
    visit_block(statement.body);
    const State yes = std::exchange(state_, before);
    add_facts(condition.if_false);
    visit_block(statement.other);
    if (!yes.is_reached) return;
    if (!state_.is_reached) {
      state_ = yes;
      return;
    }
    const State no = state_;
    for (const Var variable : assigned({statement})) {
      const auto in = [&](const State& state) {
        return state.values.contains(variable) ? state.values.at(variable).number : unknown(variable->type);
      };
      before.values[variable] = {phi(variable->type, in(yes), yes.limits, in(no), no.limits)};
    }
    state_ = before;
  }

  void classify_exit(const Statement& statement, const Value& condition) {
    const int counter = enclosing_.back();
    const auto never_increases = [&](const Polynomial& fact) {
      return !atoms_.varies(fact.with(counter, 0)) && !atoms_.varies(fact.factor_of(counter)) &&
             is_nonnegative(-fact.factor_of(counter));
    };
    if (condition.is_exact &&
        std::ranges::all_of(condition.if_false, [&](const Polynomial& fact) { return is_nonnegative(fact); }))
      access_set_.never_taken.insert(&statement);
    if (is_invariant(statement.value) ||
        (condition.is_exact && counter >= 0 && std::ranges::all_of(condition.if_false, never_increases)))
      access_set_.monotonic_exits.insert(&statement);
  }

  Polynomial phi(const Type& type, const Polynomial& a, const Conditions& a_limits, const Polynomial& b,
                 const Conditions& b_limits) {
    if (a == b) return a;
    const Polynomial array = array_of(a);
    if (array != array_of(b) || !(type.is_integral() || type.is_pointer())) return unknown(type);
    // The common terms stay outside the phi atom, where a proof can see them.
    Polynomial shared;
    for (const auto& [monomial, amount] : a.terms()) {
      if (b.coefficient(monomial) == amount) shared = shared + Polynomial(monomial, amount);
    }
    const Polynomial left = tightened(atoms_, a - shared, a_limits);
    return shared + atoms_.add({Atom::Kind::phi, left, tightened(atoms_, b - shared, b_limits)});
  }

  /// Evaluates a place's indices, and lists the access if it is to memory.
  Access* visit_place(const Expr& place) {
    const Var whole = variable_of(place);
    if (whole != nullptr)
      return whole->storage == Variable::Storage::global
                 ? record_access(atoms_.invariant(Atom::Kind::array, place, true))
                 : nullptr;
    if (is(place, Node::Kind::field)) {
      Access* access = visit_place(place->operands[0]);
      const Expr& record = place->operands[0];
      if (access != nullptr && !access->field && is(record, Node::Kind::element) &&
          record->type == *access->array->type.element)
        access->field = place;
      return access;
    }
    if (!is(place, Node::Kind::element)) {
      value(place);
      return nullptr;
    }
    const Expr& base = place->operands[0];
    const Polynomial index = value(place->operands[1]).number;
    if (base->type.is_pointer()) {
      const Polynomial pointer = value(base).number;
      const int64_t width = width_of(pointer, base->type);
      const Polynomial part = width > 1 ? atoms_.add({Atom::Kind::counter, 0, width - 1}) : 0;
      Access* access = record_access(pointer + (width > 0 ? index * width + part : unknown({})));
      if (access != nullptr) access->place = place;
      return access;
    }
    const bool is_global =
        variable_of(base) != nullptr && variable_of(base)->storage == Variable::Storage::global;
    return is_global ? record_access(atoms_.invariant(Atom::Kind::array, base, true) + index)
                     : visit_place(base);
  }

  Access* record_access(const Polynomial& address) {
    const Polynomial array = array_of(address);
    if (array == 0) {
      access_set_.unknown_array_line = line_;
      return nullptr;
    }
    const Var variable = variable_of(atoms_[*array.atoms().begin()].expression);
    if (variable == nullptr) return nullptr;
    return &access_set_.accesses.emplace_back(Access{.array = variable,
                                                     .index = address - array,
                                                     .facts = state_.facts,
                                                     .limits = state_.limits,
                                                     .line = line_,
                                                     .position = position_,
                                                     .loops = loops_});
  }

  Value value(const Expr& expression) {
    const Type& type = expression->type;
    if (const auto known = constant_value(expression); known && std::abs(*known) <= max_coefficient)
      return {*known};
    if (const Var variable = variable_of(expression)) {
      if (const auto known = state_.values.find(variable); known != state_.values.end()) return known->second;
      if (const auto defined = environment_.definitions.find(variable);
          defined != environment_.definitions.end())
        return value(defined->second);
      if (type.is_pointer())
        return {atoms_.invariant(Atom::Kind::array, expression, environment_.on_device.contains(variable))};
    }
    const std::optional<Value> found = interpreted(expression);
    const auto is_small = [](const auto& term) {
      return std::abs(term.second) <= max_coefficient && term.first.size() <= max_index_degree;
    };
    if (found && found->number.terms().size() <= max_index_terms &&
        std::ranges::all_of(found->number.terms(), is_small))
      return *found;
    const bool reads = touches_memory(expression);
    if (!type.is_integral() || !is_invariant(expression) || (reads && !options_.assumes_invariant_loads))
      return {unknown(type)};
    const bool calls = any_node(expression, [](const Expr& node) { return node->function != nullptr; });
    return {atoms_.invariant(Atom::Kind::invariant, expression,
                             reads || calls || !(used(expression) & environment_.on_device).empty())};
  }

  /// Records the expression's loads. The result is empty if its value is not a polynomial.
  std::optional<Value> interpreted(const Expr& expression) {
    const std::vector<Expr>& operands = expression->operands;
    const Type& type = expression->type;
    if (is(expression, Node::Kind::element) || is(expression, Node::Kind::field) ||
        is(expression, Node::Kind::variable)) {
      visit_place(expression);
      return std::nullopt;
    }
    if (is(expression, Node::Kind::cast) && operands[0]->type.is_array()) return decayed(expression);
    if (is(expression, Node::Kind::binary) && type != bool_type()) return arithmetic(expression);
    if (is(expression, Node::Kind::binary)) return comparison(expression);
    if (expression->function != nullptr) return result_of(expression);
    if (is(expression, Node::Kind::ternary)) {
      const Value condition = value(operands[0]);
      const auto [yes, yes_limits] = value_where(condition.if_true, operands[1]);
      const auto [no, no_limits] = value_where(condition.if_false, operands[2]);
      if (is_invariant(expression) && !type.is_pointer()) return std::nullopt;
      return Value{phi(type, yes.number, yes_limits, no.number, no_limits)};
    }
    std::vector<Value> parts;
    parts.reserve(operands.size());
    for (const Expr& operand : operands) parts.push_back(value(operand));
    if (is(expression, Node::Kind::unary, "!"))
      return Value{unknown(type), parts[0].if_false, parts[0].if_true};
    if (is(expression, Node::Kind::cast) && type.kind == Type::Kind::boolean)
      return Value{.number = unknown(type),
                   .if_true = parts[0].if_true,
                   .if_false = parts[0].if_false,
                   .is_exact = parts[0].is_exact};
    if (parts.empty() || operands[0]->type.is_real() || type.is_real()) return std::nullopt;
    if (is(expression, Node::Kind::cast) && (type.bytes >= 4 || can_represent(type, operands[0]->type)))
      return parts[0];
    if (is(expression, Node::Kind::unary, "-")) return Value{-parts[0].number};
    if (is(expression, Node::Kind::call, "abs"))
      return Value{atoms_.combine(Atom::Kind::maximum, parts[0].number, -parts[0].number)};
    const bool is_minimum = is(expression, Node::Kind::call, "smaller");
    if (!is_minimum && !is(expression, Node::Kind::call, "larger")) return std::nullopt;
    if (!type.is_signed && !(is_nonnegative(parts[0].number) && is_nonnegative(parts[1].number)))
      return std::nullopt;
    return Value{atoms_.combine(is_minimum ? Atom::Kind::minimum : Atom::Kind::maximum, parts[0].number,
                                parts[1].number)};
  }

  /// Handles an array that decays to a pointer as the argument of a helper, which only reads it.
  Value decayed(const Expr& pointer) {
    if (Access* access = visit_place(pointer->operands[0]);
        access != nullptr && variable_of(pointer->operands[0]) != nullptr)
      access->index = unknown({});
    return {atoms_.invariant(Atom::Kind::array, pointer, true)};
  }

  std::pair<Value, Conditions> value_where(const Conditions& facts, const Expr& expression) {
    const State before = state_;
    add_facts(facts);
    Value found = value(expression);
    return {std::move(found), std::exchange(state_, before).limits};
  }

  std::optional<Value> arithmetic(const Expr& expression) {
    const Polynomial a = value(expression->operands[0]).number;
    const Polynomial b = value(expression->operands[1]).number;
    const std::string& symbol = expression->text;
    const Type& type = expression->type;
    if (type.is_real() || (expression->operands[1]->type.is_pointer() && array_of(a) != array_of(b)))
      return std::nullopt;
    const Type& left = expression->operands[0]->type;
    if (const int64_t width = left.is_pointer() ? width_of(a, left) : 1; width != 1) {
      if (!type.is_pointer()) return std::nullopt;
      return Value{a + (width == 0 ? unknown({}) : b * (symbol == "+" ? width : -width))};
    }
    if (symbol == "+") return Value{a + b};
    if (symbol == "*") return Value{a * b};
    if (symbol == "-") return Value{with_remainders(a - b)};
    const int64_t known = b.constant().value_or(-1);
    if (symbol == "<<" && known >= 0 && known < 30) return Value{a * (int64_t{1} << known)};
    const bool masks = symbol == "&" && known >= 0;
    const bool shifts = symbol == ">>" && known >= 0 && known < 30;
    const bool divides = symbol == "/" || symbol == "%";
    if (!masks && !shifts && !divides) return std::nullopt;
    const Polynomial divisor = masks ? b + 1 : shifts ? Polynomial(int64_t{1} << known) : b;
    const Atom::Kind kind = masks || symbol == "%" ? Atom::Kind::remainder : Atom::Kind::quotient;
    if ((divides && type.is_signed) || (is_nonnegative(a) && (!masks || (known & (known + 1)) == 0)))
      return Value{atoms_.combine(kind, a, divisor)};
    if (kind == Atom::Kind::quotient || is_invariant(expression)) return std::nullopt;
    return Value{
        atoms_.combine(kind, atoms_.add({.kind = Atom::Kind::unknown, .is_unsigned = true}), divisor)};
  }

  /// a - a / b * b is a % b, whose range is known.
  Polynomial with_remainders(Polynomial number) {
    for (const int atom : number.atoms()) {
      const Atom& term = atoms_[atom];
      const Polynomial rest = term.left - term.right * Polynomial::of(atom);
      if (term.kind == Atom::Kind::quotient && term.varies && number.contains(rest))
        number = number - rest + atoms_.combine(Atom::Kind::remainder, term.left, term.right);
    }
    return number;
  }

  Value comparison(const Expr& expression) {
    const std::string& symbol = expression->text;
    const Value left = value(expression->operands[0]);
    if (symbol == "&&" || symbol == "||") {
      const Value right =
          value_where(symbol == "&&" ? left.if_true : left.if_false, expression->operands[1]).first;
      if (symbol == "&&") return {unknown(bool_type()), left.if_true + right.if_true};
      return {.number = unknown(bool_type()),
              .if_false = left.if_false + right.if_false,
              .is_exact = left.is_exact && right.is_exact};
    }
    const Polynomial a = left.number;
    const Polynomial b = value(expression->operands[1]).number;
    const Type& type = expression->operands[0]->type;
    Value result{is_invariant(expression) && is_speculatable(expression)
                     ? atoms_.invariant(Atom::Kind::invariant, expression,
                                        !(used(expression) & environment_.on_device).empty())
                     : unknown(bool_type())};
    if (!type.is_integral()) return result;
    // As unsigned, a negative number is a large one.
    const auto below = [&](const Polynomial& low, const Polynomial& high, int gap) {
      return type.is_signed         ? Conditions{high - low - gap}
             : is_nonnegative(high) ? Conditions{low, high - low - gap}
                                    : Conditions{};
    };
    const int is_strict = symbol.size() == 1 ? 1 : 0;
    if (symbol == "==" || symbol == "!=") {
      const Conditions equal = below(a, b, 0) + below(b, a, 0);
      const Conditions unequal = is_nonnegative(a - b)   ? Conditions{a - b - 1}
                                 : is_nonnegative(b - a) ? Conditions{b - a - 1}
                                                         : Conditions{};
      std::tie(result.if_true, result.if_false) =
          symbol == "==" ? std::pair(equal, unequal) : std::pair(unequal, equal);
      return result;
    }
    const auto& [low, high] = symbol[0] == '<' ? std::pair(a, b) : std::pair(b, a);
    result.if_true = below(low, high, is_strict);
    result.if_false = below(high, low, 1 - is_strict);
    result.is_exact = type.is_signed || (is_nonnegative(a) && is_nonnegative(b));
    return result;
  }

  std::optional<Value> result_of(const Expr& invocation) {
    const Function& helper = *invocation->function;
    State inside = state_;
    for (std::size_t at = 0; at < helper.parameters.size(); ++at)
      inside.values[helper.parameters[at]] = value(invocation->operands[at]);
    for (const Var variable : assigned(helper.body))
      inside.values.try_emplace(variable, Value{unknown(variable->type)});
    const State outside = std::exchange(state_, inside);
    const auto earlier = std::exchange(results_, {});
    const int line = line_;
    visit_block(helper.body);
    line_ = line;
    state_ = outside;
    const auto results = std::exchange(results_, earlier);
    if (results.empty() || !helper.result.is_integral()) return std::nullopt;
    Value result = results[0].first;
    for (std::size_t at = 1; at < results.size(); ++at)
      result = {phi(helper.result, result.number, at == 1 ? results[0].second : Conditions{},
                    results[at].first.number, results[at].second)};
    return atoms_.varies(result.number) && is_invariant(invocation) ? std::nullopt : std::optional(result);
  }

  const Environment& environment_;
  AccessOptions options_;
  AccessSet& access_set_;
  Atoms& atoms_;
  State state_;
  std::vector<std::pair<Value, Conditions>>
      results_;                 ///< the current helper's returned values, with their limits
  std::vector<int> enclosing_;  ///< the increasing counter atom of each enclosing loop, or -1
  std::vector<const Statement*> loops_;
  std::size_t position_ = 0;
  int line_ = 0;
};

}  // namespace

AccessSet collect_accesses(const Statement& loop, const Environment& environment, AccessOptions options) {
  AccessSet found;
  AccessCollector(environment, options, found).visit_loop(loop);
  return found;
}

}  // namespace perceptile::translate::compiler
