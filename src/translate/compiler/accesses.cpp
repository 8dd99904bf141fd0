#include "translate/compiler/accesses.hpp"

#include <algorithm>
#include <utility>

#include "translate/compiler/flow.hpp"

namespace perceptile::translate::compiler {
namespace {

/// Beyond these, a number is taken for a hash or a power rather than an index.
constexpr int64_t largest_coefficient = int64_t{1} << 30;
constexpr std::size_t max_index_terms = 48;
constexpr std::size_t highest_index_degree = 9;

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

class Surveyor {
 public:
  Surveyor(const Surroundings& surroundings, SurveyOptions options, Survey& survey)
      : surroundings_(surroundings), options_(options), survey_(survey), atoms_(survey.atoms) {}

  void loop(const Statement& loop) {
    const bool is_outermost = enclosing_.empty();
    const std::optional<Counting>& counting = loop.counting;
    line_ = loop.line;
    const Polynomial start = counting ? value(counting->start).number : 0;
    obscure(loop, true);
    const State outside = state_;
    int counter = -1;
    if (counting) counter = survey_.counters[&loop] = count(*counting, start);
    if (!counting && loop.value && !loop.tests_last) learn(value(loop.value).if_true);
    enclosing_.push_back(counter >= 0 && atoms_[counter].kind == Atom::Kind::counter ? counter : -1);
    for (std::size_t at = 0; at < loop.body.size() && state_.is_reached; ++at) {
      if (is_outermost) part_ = at;
      statement(loop.body[at]);
    }
    enclosing_.pop_back();
    state_ = outside;
    obscure(loop);
    block(loop.other);
    if (loop.tests_last) value(loop.value);
    state_ = outside;
    obscure(loop);
  }

 private:
  Polynomial unknown(const Type& type) {
    return atoms_.add({.kind = Atom::Kind::unknown, .is_unsigned = type.is_whole() && !type.is_signed});
  }

  [[nodiscard]] bool is_natural(const Polynomial& number) const {
    return Facts(atoms_, state_.facts).prove(number);
  }

  [[nodiscard]] bool is_invariant(const Expr& expression) const {
    return std::ranges::none_of(used(expression),
                                [&](Var variable) { return state_.values.contains(variable); });
  }

  /// The array's atom, or 0.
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
    const int64_t own = atoms_[*array.atoms().begin()].expression->type.element->bytes;
    return own > 0 && type.element->bytes % own == 0 ? type.element->bytes / own : 0;
  }

  void learn(const Conditions& facts) {
    state_.facts = std::move(state_.facts) + facts;
    state_.limits = std::move(state_.limits) + facts;
  }

  /// Forgets the values of what the loop assigns. A pointer that only moves keeps its array.
  void obscure(const Statement& loop, bool is_on_entry = false) {
    Variables replaced;
    for_each_statement(Block{loop}, [&](const Statement& one) {
      if (one.target && one.operation.empty()) replaced = std::move(replaced) | assigned({one});
    });
    for (const Var variable : assigned({loop})) {
      const bool moves = variable->type.is_pointer() && !replaced.contains(variable);
      const Polynomial array = moves ? array_of(value(use(variable)).number) : 0;
      const std::optional<Polynomial> place = bounded(loop, variable, is_on_entry);
      state_.values[variable] = {place ? *place : array + unknown(variable->type)};
    }
  }

  /// A variable that is only ever set to the counter, as in a search, stays within the counter's range. One
  /// that counts some of the iterations is at most their number: on entry, of those before the last.
  std::optional<Polynomial> bounded(const Statement& loop, Var variable, bool is_on_entry) {
    const std::optional<Counting>& counting = loop.counting;
    if (!counting || counting->down || constant_value(counting->step) <= 0 || variable == counting->counter ||
        !state_.values.contains(variable) || !holds_all(variable->type, counting->counter->type) ||
        touches_memory(counting->start) || touches_memory(counting->limit) ||
        !(used(counting->start) & assigned({loop})).empty() || assigned(loop.other).contains(variable))
      return std::nullopt;
    bool notes = true;
    bool tallies = variable->type.is_whole();
    int changes = 0;
    for_each_statement(loop.body, [&](const Statement& one) {
      const bool repeats = one.kind == Statement::Kind::loop && assigned({one}).contains(variable);
      tallies = tallies && !repeats;
      const bool sets_it = (one.target && holder_of(one.target) == variable) ||
                           (one.counting && one.counting->counter == variable);
      if (!sets_it) return;
      notes = notes && one.kind == Statement::Kind::assign && one.operation.empty() &&
              variable_of(uncast(one.value)) == counting->counter;
      tallies = tallies && one.operation == "+" && constant_value(one.value) == 1 && ++changes == 1;
    });
    if (!notes && !tallies) return std::nullopt;
    const Polynomial before = state_.values.at(variable).number;
    const Polynomial first = value(counting->start).number;
    const Polynomial last = value(counting->limit).number - 1;
    if (notes)
      return atoms_.add({Atom::Kind::either, before, atoms_.add({Atom::Kind::counter, first, last})});
    return before + atoms_.add({Atom::Kind::counter, 0,
                                is_on_entry ? atoms_.combine(Atom::Kind::larger, last - first, 0) : 1});
  }

  int count(const Counting& counting, const Polynomial& start) {
    const int sign = counting.down ? -1 : 1;
    const Polynomial last = value(counting.limit).number - sign;
    const Polynomial step = value(counting.step).number;
    const bool is_plain = step == 1 && !counting.down && !options_.counts_from_zero;
    if (!is_natural(step - 1)) {
      if (!atoms_.is_on_host(step)) return *unknown({}).atoms().begin();
      survey_.assumed.push_back(step - 1);
      state_.facts.push_back(step - 1);
    }
    const Polynomial steps = atoms_.combine(Atom::Kind::quotient, (last - start) * sign, step);
    const Polynomial atom = atoms_.add({Atom::Kind::counter, is_plain ? start : 0, is_plain ? last : steps});
    const Polynomial counter = is_plain ? atom : start + atom * step * sign;
    state_.values[counting.counter] = {counter};
    state_.facts = std::move(state_.facts) +
                   Conditions{(last - start) * sign, is_plain ? atom - start : atom, (last - counter) * sign};
    if (atoms_.varies(start) && !is_plain)
      state_.limits = std::move(state_.limits) + split((last - counter) * sign);
    return *atom.atoms().begin();
  }

  /// min(a, b) - x >= 0 is two facts.
  [[nodiscard]] Conditions split(const Polynomial& fact) const {
    for (const int atom : fact.atoms()) {
      if (atoms_[atom].kind == Atom::Kind::smaller && fact.factor_of(atom) == 1)
        return split(fact.with(atom, atoms_[atom].left)) + split(fact.with(atom, atoms_[atom].right));
    }
    return {fact};
  }

  void block(const Block& statements) {
    for (const Statement& one : statements) {
      if (state_.is_reached) statement(one);
    }
  }

  void statement(const Statement& one) {
    line_ = one.line;
    if (std::optional<Update> update = update_of(one); update && holder_of(update->target) == nullptr) {
      value(update->operand);
      if (Access* access = touch(update->target)) {
        access->store = &one;
        access->update = update;
      }
      return;
    }
    switch (one.kind) {
      case Statement::Kind::forget:
        if (const Var holder = holder_of(one.target)) state_.values[holder] = {unknown(holder->type)};
        return;
      case Statement::Kind::assign:
        return assignment(one);
      case Statement::Kind::branch:
        return fork(one);
      case Statement::Kind::loop:
        return loop(one);
      case Statement::Kind::leave:
        if (const int counter = enclosing_.back();
            enclosing_.size() == 1 && counter >= 0 &&
            is_natural(Polynomial::of(counter) - atoms_[counter].right))
          survey_.last_exits.insert(&one);
        break;
      case Statement::Kind::finish:
        if (one.value) {
          const Value result = value(one.value);
          results_.emplace_back(result, state_.limits);
        }
        break;
      default:
        break;
    }
    state_.is_reached = false;
  }

  void assignment(const Statement& one) {
    const Value stored = value(assigned_value(one));
    const Var holder = holder_of(one.target);
    if (Access* access = touch(one.target)) {
      access->store = &one;
      access->stores_invariant =
          one.operation.empty() && is_invariant(one.value) && !touches_memory(one.value);
    }
    if (holder != nullptr)
      state_.values[holder] = holder == variable_of(one.target) ? stored : Value{unknown({})};
  }

  void fork(const Statement& one) {
    const Value condition = value(one.value);
    if (jumps(one.body, Statement::Kind::leave) || jumps(one.body, Statement::Kind::finish))
      judge_exit(one, condition);
    State before = state_;
    learn(condition.if_true);
    block(one.body);
    const State yes = std::exchange(state_, before);
    learn(condition.if_false);
    block(one.other);
    if (!yes.is_reached) return;
    if (!state_.is_reached) {
      state_ = yes;
      return;
    }
    const State no = state_;
    for (const Var variable : assigned({one})) {
      const auto in = [&](const State& state) {
        return state.values.contains(variable) ? state.values.at(variable).number : unknown(variable->type);
      };
      before.values[variable] = {either(variable->type, in(yes), yes.limits, in(no), no.limits)};
    }
    state_ = before;
  }

  void judge_exit(const Statement& one, const Value& condition) {
    const int counter = enclosing_.back();
    const auto never_rises = [&](const Polynomial& fact) {
      return !atoms_.varies(fact.with(counter, 0)) && !atoms_.varies(fact.factor_of(counter)) &&
             is_natural(-fact.factor_of(counter));
    };
    if (condition.is_exact &&
        std::ranges::all_of(condition.if_false, [&](const Polynomial& fact) { return is_natural(fact); }))
      survey_.never_taken.insert(&one);
    if (is_invariant(one.value) ||
        (condition.is_exact && counter >= 0 && std::ranges::all_of(condition.if_false, never_rises)))
      survey_.taken_for_good.insert(&one);
  }

  Polynomial either(const Type& type, const Polynomial& a, const Conditions& a_limits, const Polynomial& b,
                    const Conditions& b_limits) {
    if (a == b) return a;
    const Polynomial array = array_of(a);
    if (array != array_of(b) || !(type.is_whole() || type.is_pointer())) return unknown(type);
    // What the two have in common stays outside, where a proof can see it.
    Polynomial shared;
    for (const auto& [monomial, amount] : a.terms()) {
      if (b.coefficient(monomial) == amount) shared = shared + Polynomial(monomial, amount);
    }
    const Polynomial left = tightened(atoms_, a - shared, a_limits);
    return shared + atoms_.add({Atom::Kind::either, left, tightened(atoms_, b - shared, b_limits)});
  }

  /// Evaluates a place's indices, and lists the access if it is to memory.
  Access* touch(const Expr& place) {
    const Var whole = variable_of(place);
    if (whole != nullptr)
      return whole->storage == Variable::Storage::global ? list(atoms_.given(Atom::Kind::array, place, true))
                                                         : nullptr;
    if (is(place, Node::Kind::field)) {
      Access* access = touch(place->operands[0]);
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
      return list(pointer + (width > 0 ? index * width + part : unknown({})));
    }
    const bool is_global =
        variable_of(base) != nullptr && variable_of(base)->storage == Variable::Storage::global;
    return is_global ? list(atoms_.given(Atom::Kind::array, base, true) + index) : touch(base);
  }

  Access* list(const Polynomial& address) {
    const Polynomial array = array_of(address);
    if (array == 0) {
      survey_.stray_line = line_;
      return nullptr;
    }
    const Var variable = variable_of(atoms_[*array.atoms().begin()].expression);
    if (variable == nullptr) return nullptr;
    return &survey_.accesses.emplace_back(
        Access{variable, address - array, state_.facts, state_.limits, line_, part_});
  }

  Value value(const Expr& expression) {
    const Type& type = expression->type;
    if (const auto known = constant_value(expression); known && std::abs(*known) <= largest_coefficient)
      return {*known};
    if (const Var variable = variable_of(expression)) {
      if (const auto own = state_.values.find(variable); own != state_.values.end()) return own->second;
      if (const auto own = surroundings_.definitions.find(variable); own != surroundings_.definitions.end())
        return value(own->second);
      if (type.is_pointer())
        return {atoms_.given(Atom::Kind::array, expression, surroundings_.on_device.contains(variable))};
    }
    const std::optional<Value> found = interpreted(expression);
    const auto is_tame = [](const auto& term) {
      return std::abs(term.second) <= largest_coefficient && term.first.size() <= highest_index_degree;
    };
    if (found && found->number.terms().size() <= max_index_terms &&
        std::ranges::all_of(found->number.terms(), is_tame))
      return *found;
    const bool reads = touches_memory(expression);
    if (!type.is_whole() || !is_invariant(expression) || (reads && !options_.trusts_reads))
      return {unknown(type)};
    const bool calls = any_node(expression, [](const Expr& node) { return node->function != nullptr; });
    return {atoms_.given(Atom::Kind::given, expression,
                         reads || calls || !(used(expression) & surroundings_.on_device).empty())};
  }

  /// Lists the reads. Nothing comes back for a value that is no polynomial.
  std::optional<Value> interpreted(const Expr& expression) {
    const std::vector<Expr>& operands = expression->operands;
    const Type& type = expression->type;
    if (is(expression, Node::Kind::element) || is(expression, Node::Kind::field) ||
        is(expression, Node::Kind::variable)) {
      touch(expression);
      return std::nullopt;
    }
    if (is(expression, Node::Kind::cast) && operands[0]->type.is_array()) return decayed(expression);
    if (is(expression, Node::Kind::binary) && type != bool_type()) return arithmetic(expression);
    if (is(expression, Node::Kind::binary)) return comparison(expression);
    if (expression->function != nullptr) return result_of(expression);
    if (is(expression, Node::Kind::choice)) {
      const Value condition = value(operands[0]);
      const auto [yes, yes_limits] = value_where(condition.if_true, operands[1]);
      const auto [no, no_limits] = value_where(condition.if_false, operands[2]);
      if (is_invariant(expression) && !type.is_pointer()) return std::nullopt;
      return Value{either(type, yes.number, yes_limits, no.number, no_limits)};
    }
    std::vector<Value> parts;
    parts.reserve(operands.size());
    for (const Expr& operand : operands) parts.push_back(value(operand));
    if (is(expression, Node::Kind::unary, "!"))
      return Value{unknown(type), parts[0].if_false, parts[0].if_true};
    if (is(expression, Node::Kind::cast) && type.kind == Type::Kind::boolean)
      return Value{unknown(type), parts[0].if_true, parts[0].if_false, parts[0].is_exact};
    if (parts.empty() || operands[0]->type.is_real() || type.is_real()) return std::nullopt;
    if (is(expression, Node::Kind::cast) && (type.bytes >= 4 || holds_all(type, operands[0]->type)))
      return parts[0];
    if (is(expression, Node::Kind::unary, "-")) return Value{-parts[0].number};
    if (is(expression, Node::Kind::call, "abs"))
      return Value{atoms_.combine(Atom::Kind::larger, parts[0].number, -parts[0].number)};
    const bool is_smaller = is(expression, Node::Kind::call, "smaller");
    if (!is_smaller && !is(expression, Node::Kind::call, "larger")) return std::nullopt;
    if (!type.is_signed && !(is_natural(parts[0].number) && is_natural(parts[1].number))) return std::nullopt;
    return Value{atoms_.combine(is_smaller ? Atom::Kind::smaller : Atom::Kind::larger, parts[0].number,
                                parts[1].number)};
  }

  /// An array that is passed to a helper, which only reads it.
  Value decayed(const Expr& pointer) {
    if (Access* access = touch(pointer->operands[0]);
        access != nullptr && variable_of(pointer->operands[0]) != nullptr)
      access->index = unknown({});
    return {atoms_.given(Atom::Kind::array, pointer, true)};
  }

  std::pair<Value, Conditions> value_where(const Conditions& facts, const Expr& expression) {
    const State before = state_;
    learn(facts);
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
    if ((divides && type.is_signed) || (is_natural(a) && (!masks || (known & (known + 1)) == 0)))
      return Value{atoms_.combine(kind, a, divisor)};
    if (kind == Atom::Kind::quotient || is_invariant(expression)) return std::nullopt;
    return Value{
        atoms_.combine(kind, atoms_.add({.kind = Atom::Kind::unknown, .is_unsigned = true}), divisor)};
  }

  /// a - a / b * b is a % b, whose range is known.
  Polynomial with_remainders(Polynomial number) {
    for (const int atom : number.atoms()) {
      const Atom& own = atoms_[atom];
      const Polynomial rest = own.left - own.right * Polynomial::of(atom);
      if (own.kind == Atom::Kind::quotient && own.varies && number.contains(rest))
        number = number - rest + atoms_.combine(Atom::Kind::remainder, own.left, own.right);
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
      return {unknown(bool_type()), {}, left.if_false + right.if_false, left.is_exact && right.is_exact};
    }
    const Polynomial a = left.number;
    const Polynomial b = value(expression->operands[1]).number;
    const Type& type = expression->operands[0]->type;
    Value result{is_invariant(expression) && is_harmless(expression)
                     ? atoms_.given(Atom::Kind::given, expression,
                                    !(used(expression) & surroundings_.on_device).empty())
                     : unknown(bool_type())};
    if (!type.is_whole()) return result;
    // As unsigned, a negative number is a large one.
    const auto below = [&](const Polynomial& low, const Polynomial& high, int gap) {
      return type.is_signed     ? Conditions{high - low - gap}
             : is_natural(high) ? Conditions{low, high - low - gap}
                                : Conditions{};
    };
    const int is_strict = symbol.size() == 1 ? 1 : 0;
    if (symbol == "==" || symbol == "!=") {
      const Conditions equal = below(a, b, 0) + below(b, a, 0);
      const Conditions unequal = is_natural(a - b)   ? Conditions{a - b - 1}
                                 : is_natural(b - a) ? Conditions{b - a - 1}
                                                     : Conditions{};
      std::tie(result.if_true, result.if_false) =
          symbol == "==" ? std::pair(equal, unequal) : std::pair(unequal, equal);
      return result;
    }
    const auto& [low, high] = symbol[0] == '<' ? std::pair(a, b) : std::pair(b, a);
    result.if_true = below(low, high, is_strict);
    result.if_false = below(high, low, 1 - is_strict);
    result.is_exact = type.is_signed || (is_natural(a) && is_natural(b));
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
    block(helper.body);
    line_ = line;
    state_ = outside;
    const auto results = std::exchange(results_, earlier);
    if (results.empty() || !helper.result.is_whole()) return std::nullopt;
    Value result = results[0].first;
    for (std::size_t at = 1; at < results.size(); ++at)
      result = {either(helper.result, result.number, at == 1 ? results[0].second : Conditions{},
                       results[at].first.number, results[at].second)};
    return atoms_.varies(result.number) && is_invariant(invocation) ? std::nullopt : std::optional(result);
  }

  const Surroundings& surroundings_;
  SurveyOptions options_;
  Survey& survey_;
  Atoms& atoms_;
  State state_;
  std::vector<std::pair<Value, Conditions>>
      results_;                 ///< of the helper that is being followed, with their limits
  std::vector<int> enclosing_;  ///< each loop's atom, which rises, or -1
  std::size_t part_ = 0;
  int line_ = 0;
};

}  // namespace

Survey survey(const Statement& loop, const Surroundings& surroundings, SurveyOptions options) {
  Survey found;
  Surveyor(surroundings, options, found).loop(loop);
  return found;
}

}  // namespace perceptile::translate::compiler
