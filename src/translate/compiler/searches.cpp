#include "translate/compiler/searches.hpp"

#include <algorithm>

#include "translate/compiler/counted_loops.hpp"
#include "translate/compiler/flow.hpp"

namespace perceptile::translate::compiler {
namespace {

std::optional<Block> split_argmax(const Statement& loop, const Variables& after, Program& program) {
  if (!loop.bounds || loop.bounds->down || loop.body.empty() || stores(loop.body) || !loop.other.empty())
    return std::nullopt;
  const Block prefix(loop.body.begin(), loop.body.end() - 1);
  const Statement& test = loop.body.back();
  const Expr counter = use(loop.bounds->counter);
  const auto stores_index = [&](const Statement& statement) {
    return statement.kind == Statement::Kind::assign && statement.operation.empty() &&
           variable_of(statement.target) != nullptr && same(uncast(statement.value), counter) &&
           statement.target->type.is_integral();
  };
  const auto index_store = std::ranges::find_if(test.body, stores_index);
  const Expr order = test.kind == Statement::Kind::branch ? uncast(test.value) : counter;
  if (index_store == test.body.end() || !test.other.empty() || test.body.size() > 2 ||
      !is(order, Node::Kind::binary) || (order->text != "<" && order->text != ">") ||
      jumps(prefix, Statement::Kind::jump_break) || after.contains(loop.bounds->counter))
    return std::nullopt;

  // The best value is kept in a variable, or read again from the best place.
  Block block;
  Statement keep = test;
  keep.body.erase(keep.body.begin() + (index_store - test.body.begin()));
  for (int side = 0; side < 2 && keep.body.empty(); ++side) {
    const Expr& incumbent = order->operands[side];
    const Expr& candidate = order->operands[1 - side];
    if (same(incumbent, candidate) ||
        !same(rewrite(candidate, replacing(counter, index_store->target)), incumbent) ||
        !(used(candidate) & assigned(loop.body)).empty())
      continue;
    const Expr best = use(program.declare("best_value", incumbent->type));
    block.push_back(assign(best, incumbent, test.line));
    keep = branch(rewrite(order, replacing(incumbent, best)), {assign(best, candidate, test.line)}, {},
                  test.line);
  }
  const std::optional<Update> update = update_of(keep);
  const Variables carried = live_in_body(loop, after).next & assigned(loop.body);
  if (!update || variable_of(update->target) == nullptr || !(referenced(prefix) & carried).empty() ||
      !(used(update->operand) & carried).empty() || update->operand->type != keep.body[0].value->type ||
      uncast(keep.body[0].value)->type.bytes > update->target->type.bytes)
    return std::nullopt;
  // Both loops must compute the very same values, so none may be open to fused rounding.
  const auto may_fuse = [](const Expr& node) {
    return is(node, Node::Kind::binary, "*") && node->type.is_real();
  };
  if (any_node(loop.body, may_fuse)) return std::nullopt;

  const Expr old = use(program.declare("old_" + variable_of(update->target)->name, update->target->type));
  const Expr first = use(program.declare("first_" + variable_of(index_store->target)->name, int64_type()));
  const Expr none = verbatim("INT64_MAX", int64_type());
  Block find = {assign(old, update->target, loop.line), assign(first, none, loop.line), loop, loop};
  find[2].body.back() = keep;
  find[3].body.back() = branch(binary(update->operand, "==", update->target),
                               {assign(first, extreme("smaller", first, counter), test.line)}, {}, test.line);
  const Expr improved = binary(binary(first, "!=", none), "&&", binary(old, "!=", update->target));
  find.push_back(
      branch(improved, {assign(index_store->target, first, index_store->line)}, {}, index_store->line));
  if (block.empty()) return find;
  append(block, find);
  // An empty loop reads nothing.
  return Block{branch(rewrite(loop.value, replacing(counter, loop.bounds->start)), block, {}, loop.line)};
}

/// if (candidate > incumbent) { incumbent = candidate; payload... }
struct Search {
  const Statement* test;
  Expr incumbent;
  std::string beats;  ///< the comparison of a candidate with the incumbent, in that order
};

std::optional<Search> search_at(const Statement& test) {
  const auto is_plain = [](const Statement& statement) {
    return statement.kind == Statement::Kind::assign && statement.operation.empty() &&
           !statement.target->type.is_array();
  };
  if (test.kind != Statement::Kind::branch || !test.other.empty() || test.body.size() < 2 ||
      !std::ranges::all_of(test.body, is_plain))
    return std::nullopt;
  for (const Statement& keep : test.body) {
    const std::string name =
        keep.target->type.is_number() ? extreme_chosen(test.value, keep.value, keep.target) : "";
    // A candidate that is rounded as it is kept might beat itself later.
    if (name.empty() || !can_represent(keep.target->type, uncast(keep.value)->type)) continue;
    const bool wins_ties = uncast(test.value)->text.ends_with('=');
    return Search{&test, keep.target, std::string(name == "larger" ? ">" : "<") + (wins_ties ? "=" : "")};
  }
  return std::nullopt;
}

Block with_replaced(const Block& block, const Statement* old, const Statement& replacement) {
  Block out;
  for (const Statement& statement : block) {
    out.push_back(&statement == old ? replacement : statement);
    if (&statement == old) continue;
    out.back().body = with_replaced(statement.body, old, replacement);
    out.back().other = with_replaced(statement.other, old, replacement);
  }
  return out;
}

/// Whether the places in memory that the test sets are all different, and `rest` accesses none of them.
bool keeps_places_to_itself(const Statement& loop, const Search& search, const Statement& rest,
                            const Environment& environment) {
  const std::vector<Access> others = collect_accesses(rest, environment).accesses;
  std::vector<Access> own = collect_accesses(loop, environment).accesses;
  std::erase_if(own, [&](const Access& access) {
    return std::ranges::none_of(search.test->body,
                                [&](const Statement& store) { return access.store == &store; });
  });
  const auto is_alone = [&](const Access& a) {
    const auto may_meet = [&](const Access& b) {
      const bool differ = (a.index.constant() && b.index.constant() && a.index != b.index) ||
                          (a.field && b.field && a.field->text != b.field->text);
      return &a != &b && a.array == b.array && !differ;
    };
    return std::ranges::none_of(own, may_meet) && std::ranges::none_of(others, may_meet);
  };
  const auto is_store = [](const Statement& statement) { return stores({statement}); };
  return std::ssize(own) == std::ranges::count_if(search.test->body, is_store) &&
         std::ranges::all_of(own, is_alone);
}

/// Whether the place is the same in every iteration, and can be found before the first.
bool is_fixed(const Expr& place, const Variables& changed) {
  if (is(place, Node::Kind::field))
    return !variable_of(place->operands[0]) && is_fixed(place->operands[0], changed);
  if (!is(place, Node::Kind::element)) return true;
  return base_variable(place) == nullptr && (used(place) & changed).empty() &&
         std::ranges::all_of(place->operands, is_speculatable);
}

/// Whether the incumbent may be read before the loop: every iteration reads it, or the function also sets it
/// elsewhere.
bool is_readable(const Search& search, const Statement& loop, const Block& function) {
  int assignments = 0;
  for_each_statement(function, [&](const Statement& statement) {
    assignments += statement.target && same(statement.target, search.incumbent) ? 1 : 0;
  });
  const auto is_test = [&](const Statement& statement) { return &statement == search.test; };
  return !touches_memory(search.incumbent) || assignments > 1 ||
         (std::ranges::any_of(loop.body, is_test) && !jumps(loop.body, Statement::Kind::jump_continue));
}

class TournamentBuilder {
 public:
  TournamentBuilder(const Statement& loop, Search search, const VariableSource& declare)
      : loop_(loop), search_(std::move(search)), declare_(declare) {}

  std::optional<Tournament> build(const Environment& environment) {
    const Block& sets = search_.test->body;
    const Variables changed = assigned({loop_});
    if (!std::ranges::all_of(sets, [&](const Statement& set) { return is_fixed(set.target, changed); }))
      return std::nullopt;
    const Statement heats = with_winners_stored();
    if (!(referenced({heats}) & assigned(sets)).empty() ||
        (stores(sets) && !keeps_places_to_itself(loop_, search_, heats, environment)))
      return std::nullopt;
    Block code = {assign(count_, trip_count(*loop_.bounds), loop_.line),
                  assign(old_, search_.incumbent, loop_.line)};
    append(code, allocations_);
    code.push_back(heats);
    append(code, final_round());
    // An empty loop reads nothing.
    return Tournament{{if_entered(loop_, code)}, stores(sets)};
  }

 private:
  static std::string name_of(const Expr& place) {
    if (variable_of(place) != nullptr) return variable_of(place)->name;
    return is(place, Node::Kind::field) ? place->text : name_of(place->operands[0]);
  }

  [[nodiscard]] Expr variable(const std::string& name, const Type& type) const {
    return use(declare_(name, type));
  }

  Expr array_of(const std::string& name, const Type& type) {
    Expr array = variable(name + "_of", pointer_to(type));
    allocations_.push_back(assign(array, heap_array(type, count_), loop_.line));
    return array;
  }

  Statement with_winners_stored() {
    const LoopBounds& bounds = *loop_.bounds;
    const Expr& incumbent = search_.incumbent;
    const Expr counter = convert(use(bounds.counter), int64_type());
    const Expr start = convert(bounds.start, int64_type());
    const Expr heat = binary(bounds.down ? binary(start, "-", counter) : binary(counter, "-", start), "/",
                             convert(bounds.step, int64_type()));
    count_ = variable("heats", int64_type());
    old_ = variable("old_" + name_of(incumbent), incumbent->type);
    const Expr own = variable("own_" + name_of(incumbent), incumbent->type);
    Block head = {assign(own, old_, loop_.line)};
    Statement test = *search_.test;
    test.value = rewrite(test.value, replacing(incumbent, own));
    test.body.clear();
    for (const Statement& set : search_.test->body) {
      arrays_.push_back(array_of(name_of(set.target), set.target->type));
      const bool is_incumbent = !bests_ && same(set.target, incumbent);
      if (is_incumbent) {
        bests_ = arrays_.back();
        head.push_back(assign(element(bests_, heat), own, loop_.line));
        test.body.push_back(assign(own, set.value, set.line));
      }
      test.body.push_back(assign(element(arrays_.back(), heat), is_incumbent ? own : set.value, set.line));
    }
    if (search_.beats.ends_with('=')) {
      has_winner_ = array_of("has_winner", bool_type());
      head.push_back(assign(element(has_winner_, heat), number(0), loop_.line));
      test.body.push_back(assign(element(has_winner_, heat), number(1), test.line));
    }
    Statement heats = loop_;
    append(head, with_replaced(loop_.body, search_.test, test));
    heats.body = std::move(head);
    return heats;
  }

  /// The first heat with the best value wins, or the last if a candidate wins a tie.
  Block final_round() {
    const int line = search_.test->line;
    const Expr best = variable("new_" + name_of(search_.incumbent), old_->type);
    const Expr winner = variable("winner", int64_type());
    const Expr heat = variable("heat", int64_type());
    const Expr value = element(bests_, heat);
    const Expr none = has_winner_ ? number(-1, int64_type()) : verbatim("INT64_MAX", int64_type());
    Expr is_best = binary(value, "==", best);
    is_best = binary(is_best, "&&", has_winner_ ? element(has_winner_, heat) : binary(value, "!=", old_));
    Block results;
    for (std::size_t at = 0; at < arrays_.size(); ++at)
      results.push_back(assign(search_.test->body[at].target, element(arrays_[at], winner), line));
    const Statement improve =
        branch(binary(value, search_.beats.substr(0, 1), best), {assign(best, value, line)}, {}, line);
    const Statement choose = branch(
        is_best, {assign(winner, extreme(has_winner_ ? "larger" : "smaller", winner, heat), line)}, {}, line);
    return {assign(best, old_, line), assign(winner, none, line),
            counted_loop(variable_of(heat), count_, {improve}, line),
            counted_loop(variable_of(heat), count_, {choose}, line),
            branch(binary(winner, "!=", none), results, {}, line)};
  }

  const Statement& loop_;
  Search search_;
  const VariableSource& declare_;
  Expr count_, old_, bests_, has_winner_;
  std::vector<Expr> arrays_;  ///< one for each statement of the test
  Block allocations_;
};

}  // namespace

void split_argmax_loops(Block& block, const Variables& after, Program& program) {
  const std::vector<Variables> live = live_at_each(block, {after});
  Block out;
  for (std::size_t at = 0; at < block.size(); ++at) {
    if (block[at].kind == Statement::Kind::branch) {
      split_argmax_loops(block[at].body, live[at + 1], program);
      split_argmax_loops(block[at].other, live[at + 1], program);
    }
    append(out, split_argmax(block[at], live[at + 1], program).value_or(Block{block[at]}));
  }
  block = std::move(out);
}

std::optional<Tournament> tournament_for(const Statement& loop, const Block& function,
                                         const Environment& environment, const VariableSource& declare) {
  if (!loop.bounds || !loop.other.empty() || jumps(loop.body, Statement::Kind::jump_break))
    return std::nullopt;
  std::optional<Tournament> found;
  for_each_statement(loop.body, [&](const Statement& statement) {
    if (const std::optional<Search> search = found ? std::nullopt : search_at(statement);
        search && is_readable(*search, loop, function))
      found = TournamentBuilder(loop, *search, declare).build(environment);
  });
  return found;
}

}  // namespace perceptile::translate::compiler
