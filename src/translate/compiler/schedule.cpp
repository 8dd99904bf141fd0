#include "translate/compiler/schedule.hpp"

#include <algorithm>
#include <utility>

#include "translate/compiler/counting.hpp"
#include "translate/compiler/flow.hpp"
#include "translate/compiler/kernels.hpp"
#include "translate/compiler/reshape.hpp"
#include "translate/source.hpp"

namespace perceptile::translate::compiler {
namespace {

constexpr int max_unswitchings = 3;
constexpr std::size_t max_cuts = 3;
constexpr int max_analyses = 400;
/// In a loop of launches, fewer are not worth a reduction or a dry run, and go to one thread.
constexpr int min_shared_items = 64;

struct Context {
  Predicates predicates{};
  bool checks_overlap = true;
  bool is_repeated = false;  ///< by a loop in the launcher
  int unswitchings = 0;
};

/// That of the broadest kernel that the block launches.
int breadth_of(const Block& block, bool counts_reductions = true) {
  int most = 0;
  any_node(block, [&](const Expr& node) {
    if (is(node, Node::Kind::launch) && (counts_reductions || !node->function->only_reduces))
      most = std::max(most, node->function->breadth);
    return false;
  });
  return most;
}

bool is_polynomial(const Expr& value) {
  return !any_node(value, [](const Expr& node) {
    const bool is_ring = is(node, Node::Kind::binary, "+") || is(node, Node::Kind::binary, "-") ||
                         is(node, Node::Kind::binary, "*");
    const bool is_leaf = is(node, Node::Kind::number) || is(node, Node::Kind::variable);
    return !(is_ring || is_leaf || is(node, Node::Kind::cast)) ||
           !(node->type.is_whole() || node->type.is_pointer());
  });
}

class Scheduler {
 public:
  Scheduler(Program& program, const Expr& result) : program_(program), kernels_(program, around_.on_device) {
    // A variable that is returned can live where it is to end up.
    std::vector<Var> returned;
    for_each_statement(program.entry.body, [&](const Statement& one) {
      if (result && one.target && same(one.target, result)) returned.push_back(variable_of(one.value));
    });
    if (returned.size() == 1 && returned[0] != nullptr && returned[0]->type.bytes >= 4 &&
        returned[0]->storage == Variable::Storage::local)
      kernels_.set_home(returned[0], result);
  }

  Block run() {
    Block& body = program_.entry.body;
    Block launcher;
    Variables& on_device = around_.on_device;
    for (std::size_t known = SIZE_MAX; known != on_device.size();) {
      known = on_device.size();
      for (const Var variable : on_device& mentioned(body)) {
        if (variable->type.is_array()) make_global(body, variable, program_);
      }
      survey_variables();
      launcher = plan(body, {}, {});
    }
    if (breadth_of(launcher) == 0)
      throw obstacles_.empty() ? Refusal(program_.line, "it has no loop whose work could go to threads")
                               : Refusal(obstacles_.begin()->second);
    const Variables inputs = on_device & live_before(body, {});
    for (const Var parameter : program_.entry.parameters) {
      if (inputs.contains(parameter)) launcher.insert(launcher.begin(), kernels_.send(parameter));
    }
    remove_dead_code(launcher);
    return launcher;
  }

 private:
  void survey_variables() {
    const Block& body = program_.entry.body;
    const Variables parameters(program_.entry.parameters.begin(), program_.entry.parameters.end());
    Variables steady = parameters - assigned(body);
    std::map<Var, int, InOrderOfCreation> assignments;
    has_memory_loop_ = false;
    for_each_statement(body, [&](const Statement& one) {
      has_memory_loop_ = has_memory_loop_ || (one.kind == Statement::Kind::loop && touches_memory(one.body));
      const Var variable = one.counting                          ? one.counting->counter
                           : one.kind == Statement::Kind::assign ? holder_of(one.target)
                                                                 : nullptr;
      if (variable == nullptr) return;
      assignments[variable] +=
          one.counting || !one.operation.empty() || parameters.contains(variable) ? 2 : 1;
    });
    for_each_statement(body, [&](const Statement& one) {
      const Var variable = one.kind == Statement::Kind::assign ? variable_of(one.target) : nullptr;
      if (variable == nullptr || assignments[variable] != 1 || !is_polynomial(one.value) ||
          !(used(one.value) - steady).empty())
        return;
      steady.insert(variable);
      around_.definitions[variable] = one.value;
    });
    Block outside = body;
    std::erase_if(
        outside, [](const Statement& one) { return one.kind == Statement::Kind::forget || has_loop({one}); });
    around_.unset = assigned(body) - assigned(outside) - parameters;
    analyses_ = 0;
  }

  [[nodiscard]] bool is_for_host(const Block& block, const Context& context) const {
    const Variables all = mentioned(block);
    return context.predicates.empty() && !touches_memory(block) && (all & around_.on_device).empty() &&
           std::ranges::none_of(all, [](Var variable) { return variable->type.is_array(); });
  }

  /// What a failed attempt put on the device is taken back.
  std::optional<Block> attempt(const std::function<std::optional<Block>()>& make_plan,
                               int breadth_to_beat = 0) {
    const Variables before = around_.on_device;
    std::optional<Block> planned = make_plan();
    if (planned && breadth_of(*planned) > breadth_to_beat) return planned;
    std::erase_if(around_.on_device,
                  [&](Var variable) { return !before.contains(variable) && !variable->type.is_array(); });
    return std::nullopt;
  }

  Block alone(const Block& block, const Variables& after, const Context& context) {
    if (block.empty()) return {};
    if (jumps(block, Statement::Kind::leave) || jumps(block, Statement::Kind::skip))
      throw Refusal(block[0].line, "the loop may end early");
    std::string note =
        "Line " + std::to_string(block[0].line) + ": one thread does what lies between the parallel loops.";
    for (const Statement& statement : block) {
      if (const auto obstacle = obstacles_.find(statement.line);
          obstacle != obstacles_.end() && statement.kind == Statement::Kind::loop)
        note = "Line " + std::to_string(statement.line) + ": one thread runs this loop, since " +
               obstacle->second.reason + ".";
    }
    return kernels_.serial(block, after, context.predicates, note);
  }

  Block plan(const Block& block, const Live& after, const Context& context) {
    const std::vector<Variables> live = live_at_each(block, after);
    Block host;
    Block waiting;  // for one thread
    Variables after_waiting;
    for (std::size_t at = 0; at < block.size(); ++at) {
      const Statement& statement = block[at];
      if (statement.kind == Statement::Kind::forget && !statement.target->type.is_array()) continue;
      const bool is_scalar =
          is_for_host({statement}, context) && (mentioned({statement}) & assigned(waiting)).empty();
      const auto in_parallel = [&]() -> std::optional<Block> {
        Block first = alone(waiting, after_waiting, context);
        const Live own{live[at + 1], after.on_leave, after.on_skip};
        const std::optional<Block> second = statement.kind == Statement::Kind::loop
                                                ? plan_loop(statement, own.next, context)
                                                : plan_branch(statement, own, context);
        append(first, second.value_or(Block{}));
        return first;
      };
      if (const auto planned = has_loop({statement}) && !(is_scalar && has_memory_loop_)
                                   ? attempt(in_parallel)
                                   : std::nullopt) {
        waiting.clear();
        append(host, *planned);
      } else if (is_scalar) {
        const bool may_pass = (assigned({statement}) & mentioned(waiting)).empty() &&
                              !jumps({statement}, Statement::Kind::leave) &&
                              !jumps({statement}, Statement::Kind::skip);
        if (!may_pass) append(host, alone(std::exchange(waiting, {}), after_waiting, context));
        host.push_back(statement);
      } else {
        waiting.push_back(statement);
        after_waiting = live[at + 1];
      }
    }
    append(host, alone(waiting, after_waiting, context));
    return host;
  }

  Block plan_branch(const Statement& statement, const Live& after, const Context& context) {
    if (is_for_host({evaluate(statement.value)}, context)) {
      Block yes = plan(statement.body, after, context);
      return {branch(statement.value, std::move(yes), plan(statement.other, after, context))};
    }
    Var& flag = flags_[statement.value];
    if (flag == nullptr) flag = program_.declare("taken", bool_type());
    const Expr taken = use(flag);
    Block host = alone({assign(taken, statement.value, statement.line)}, {flag}, context);
    for (const bool outcome : {true, false}) {
      Context inner = context;
      inner.predicates.push_back(outcome ? taken : negation(taken));
      append(host, plan(outcome ? statement.body : statement.other, after, inner));
    }
    return host;
  }

  Block guarded(const Guard& guard, const Block& fast, const Statement& loop, const Variables& after,
                const Context& context) {
    if (guard.tests.empty() && !guard.is_clear) return fast;
    Predicates predicates = context.predicates;
    if (guard.is_clear) predicates.push_back(negation(guard.is_clear));
    const Block slow = kernels_.serial(
        {loop}, after, predicates,
        "Line " + std::to_string(loop.line) + ": one thread runs the loop as written if a check fails.");
    Block block = guard.extents;
    append(block, guard.tests.empty()
                      ? fast
                      : Block{branch(all_of(guard.tests), fast, guard.is_clear ? Block{} : slow)});
    if (guard.is_clear) append(block, slow);
    return block;
  }

  Block plan_nest(const Statement& loop, const Nest& nest, const Variables& after, const Context& context) {
    const Counting& counting = *loop.counting;
    const Variables others = after - Variables{counting.counter};
    Guard guard = nest.guard;
    if (context.is_repeated && (guard.is_clear || !nest.reductions.empty() || !nest.contested.empty())) {
      Expr items = number(1, wide_type());
      for (const Statement* level : nest.loops)
        items = binary(items, "*", without_traps(trip_count(*level->counting)));
      guard.tests.push_back(binary(items, ">=", number(min_shared_items)));
    }
    Block block = kernels_.parallel(loop, nest, context.predicates, [&](const Block& fast) {
      return guarded(guard, fast, loop, others, context);
    });
    const Expr end = counter_at(counting, extreme("larger", without_traps(trip_count(counting)), number(0)));
    if (after.contains(counting.counter))
      append(block, plan({assign(use(counting.counter), end, loop.line)}, {after}, context));
    return block;
  }

  std::optional<Nest> nest_of(const Statement& loop, const Variables& after, const Context& context,
                              decltype(analyse_nest)& analyse) {
    for (const Var variable : live_before(loop, {after}) & mentioned({loop})) {
      if (variable->type.is_array()) around_.on_device.insert(variable);
    }
    try {
      if (++analyses_ > max_analyses) throw Refusal(loop.line, "the function has too many loops to analyse");
      Nest nest = analyse(loop, after, around_, context.checks_overlap, program_);
      if (after.contains(loop.counting->counter) && touches_memory(trip_count(*loop.counting)))
        throw Refusal(loop.line, "the counter's last value depends on memory");
      // Each of many launches would need a whole grid, and most of it would have nothing to do.
      const auto is_open = [&](const Statement* level) {
        const Expr count = trip_count(*level->counting);
        return touches_memory(count) || !(used(count) & around_.on_device).empty();
      };
      if (context.is_repeated && std::ranges::any_of(nest.loops, is_open)) return std::nullopt;
      const bool has_effect = nest.stores || !nest.reductions.empty() || !nest.flags.empty();
      return has_effect && !(nest.is_short && context.is_repeated) ? std::optional(nest) : std::nullopt;
    } catch (const Refusal& obstacle) {
      obstacles_.emplace(loop.line, obstacle.line == 0 ? Refusal(loop.line, obstacle.reason) : obstacle);
      return std::nullopt;
    }
  }

  std::optional<Block> plan_cut(const Statement& loop, const Cut& cut, const Variables& after,
                                const Context& context) {
    Guard guard;
    try {
      guard = analyse_cut(loop, cut.shared, cut.at, around_, context.checks_overlap, program_);
    } catch (const Refusal&) {
      return std::nullopt;
    }
    Context inner = context;
    inner.checks_overlap = false;
    return guarded(guard, plan(cut.loops, {after}, inner), loop, after, context);
  }

  /// The launcher runs the loop, and launches kernels for what is within it.
  std::optional<Block> plan_repeats(const Statement& loop, const Variables& after, const Context& context) {
    Statement header = loop;
    header.body.clear();
    if (!is_for_host({header}, context)) return std::nullopt;
    Context inner = context;
    inner.is_repeated = true;
    try {
      header.body = plan(loop.body, live_in_body(loop, after), inner);
    } catch (const Refusal&) {
      return std::nullopt;
    }
    return breadth_of(header.body, false) > 0 ? std::optional(Block{header}) : std::nullopt;
  }

  std::optional<Block> plan_unswitched(const Statement& loop, const Variables& after,
                                       const Context& context) {
    const std::optional<Statement> copies =
        context.unswitchings < max_unswitchings ? unswitched(loop, around_.on_device) : std::nullopt;
    if (!copies) return std::nullopt;
    Block block = {*copies};
    count_loops(block, program_);
    remove_dead_code(block, after);
    Context inner = context;
    ++inner.unswitchings;
    return plan(block, {after}, inner);
  }

  std::optional<Block> plan_loop(const Statement& loop, const Variables& after, const Context& context) {
    const auto in_copies = [&] { return plan_unswitched(loop, after, context); };
    const bool copies_first = chooses_stores(loop);
    if (std::optional<Block> copies = copies_first ? attempt(in_copies) : std::nullopt) return copies;
    const std::optional<Nest> nest = nest_of(loop, after, context, analyse_nest);
    const int breadth = nest ? nest->breadth() : 0;
    int loops = 0;
    for_each_statement(Block{loop},
                       [&](const Statement& one) { loops += one.kind == Statement::Kind::loop ? 1 : 0; });
    std::optional<Block> better;
    const auto consider = [&](const std::function<std::optional<Block>()>& make_plan) {
      if (!better && breadth <= loops && analyses_ < max_analyses) better = attempt(make_plan, breadth);
    };
    if (!copies_first) consider(in_copies);
    const std::vector<Cut> cuts = cuts_of(loop, after);
    for (std::size_t at = 0; at < std::min(cuts.size(), max_cuts); ++at)
      consider([&] { return plan_cut(loop, cuts[at], after, context); });
    if (!nest && !better) {
      if (const std::optional<Nest> contest = nest_of(loop, after, context, analyse_contest))
        return plan_nest(loop, *contest, after, context);
    }
    if (breadth <= 1 && loops > 1) consider([&] { return plan_repeats(loop, after, context); });
    return better || !nest ? better : plan_nest(loop, *nest, after, context);
  }

  Program& program_;
  Surroundings around_;
  Kernels kernels_;
  std::map<int, Refusal> obstacles_;  ///< by the loop's line
  std::map<Expr, Var> flags_;         ///< by the branch's condition
  bool has_memory_loop_ = false;
  int analyses_ = 0;
};

}  // namespace

void schedule(Program& program, const Expr& result) {
  Block launcher = Scheduler(program, result).run();
  program.entry.body = std::move(launcher);
  program.entry.kind = Function::Kind::launcher;
}

}  // namespace perceptile::translate::compiler
