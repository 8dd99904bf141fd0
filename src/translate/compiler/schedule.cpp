#include "translate/compiler/schedule.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "translate/compiler/counted_loops.hpp"
#include "translate/compiler/fission.hpp"
#include "translate/compiler/flow.hpp"
#include "translate/compiler/kernels.hpp"
#include "translate/compiler/searches.hpp"
#include "translate/compiler/transforms.hpp"
#include "translate/source.hpp"

namespace perceptile::translate::compiler {
namespace {

constexpr int max_unswitchings = 3;
constexpr std::size_t max_fissions = 3;
constexpr int max_analyses = 400;
constexpr int max_allocations = 16;  ///< as in the support code's StreamHeap
/// Within a loop of launches, fewer items than this are not worth a reduction or a dry run, and go to one
/// thread.
constexpr int min_shared_items = 64;

struct Context {
  Predicates predicates{};
  bool checks_overlap = true;
  bool is_repeated = false;  ///< the code is within a loop that the launcher runs
  int unswitchings = 0;
  Constants constants{};  ///< what is known on entry
};

/// The greatest parallelism of any kernel that the block launches.
int parallelism_of(const Block& block, bool counts_reductions = true) {
  int max_parallelism = 0;
  any_node(block, [&](const Expr& node) {
    if (is(node, Node::Kind::launch) && (counts_reductions || !node->function->only_reduces))
      max_parallelism = std::max(max_parallelism, node->function->parallelism);
    return false;
  });
  return max_parallelism;
}

bool is_exit(const Statement& statement) {
  return statement.kind == Statement::Kind::branch && jumps({statement}, Statement::Kind::jump_break);
}

bool is_polynomial(const Expr& value) {
  return !any_node(value, [](const Expr& node) {
    const bool is_ring = is(node, Node::Kind::binary, "+") || is(node, Node::Kind::binary, "-") ||
                         is(node, Node::Kind::binary, "*");
    const bool is_leaf = is(node, Node::Kind::number) || is(node, Node::Kind::variable);
    return !(is_ring || is_leaf || is(node, Node::Kind::cast)) ||
           !(node->type.is_integral() || node->type.is_pointer());
  });
}

class Scheduler {
 public:
  Scheduler(Program& program, const Expr& result)
      : program_(program), kernels_(program, environment_.on_device) {
    // A variable that is returned can live where it is to end up.
    std::vector<Var> returned;
    for_each_statement(program.entry.body, [&](const Statement& statement) {
      if (result && statement.target && same(statement.target, result))
        returned.push_back(variable_of(statement.value));
    });
    if (returned.size() == 1 && returned[0] != nullptr && returned[0]->type.bytes >= 4 &&
        returned[0]->storage == Variable::Storage::local)
      kernels_.set_device_copy(returned[0], result);
  }

  Block run() {
    Block& body = program_.entry.body;
    Block launcher;
    Variables& on_device = environment_.on_device;
    for (std::size_t known = SIZE_MAX; known != on_device.size();) {
      known = on_device.size();
      for (const Var variable : on_device& referenced(body)) {
        if (variable->type.is_array()) make_global(body, variable, program_);
      }
      classify_variables();
      launcher = plan(body, {}, {.checks_overlap = !program_.is_plain});
    }
    if (parallelism_of(launcher) == 0)
      throw obstacles_.empty() ? Refusal(program_.line, "it has no loop whose work could go to threads")
                               : Refusal(obstacles_.begin()->second);
    const Variables inputs = on_device & live_before(body, {});
    for (const Var parameter : program_.entry.parameters) {
      if (inputs.contains(parameter)) launcher.insert(launcher.begin(), kernels_.upload(parameter));
    }
    remove_dead_code(launcher);
    if (any_node(launcher, [](const Expr& node) {
          return is(node, Node::Kind::launch) && allocates(node->function->body);
        }))
      throw Refusal(program_.line, "what it takes from the heap depends on data");
    int allocations = 0;
    if (any_node(launcher,
                 [&](const Expr& node) { return is_heap_array(node) && ++allocations > max_allocations; }))
      throw Refusal(program_.line, "it uses the heap too often");
    return launcher;
  }

 private:
  void classify_variables() {
    const Block& body = program_.entry.body;
    const Variables parameters(program_.entry.parameters.begin(), program_.entry.parameters.end());
    Variables stable = parameters - assigned(body);
    std::map<Var, int, InOrderOfCreation> assignments;
    has_memory_loop_ = false;
    for_each_statement(body, [&](const Statement& statement) {
      has_memory_loop_ =
          has_memory_loop_ || (statement.kind == Statement::Kind::loop && touches_memory(statement.body));
      const Var variable = statement.bounds                            ? statement.bounds->counter
                           : statement.kind == Statement::Kind::assign ? base_variable(statement.target)
                                                                       : nullptr;
      if (variable == nullptr) return;
      assignments[variable] +=
          statement.bounds || !statement.operation.empty() || parameters.contains(variable) ? 2 : 1;
    });
    for_each_statement(body, [&](const Statement& statement) {
      const Var variable =
          statement.kind == Statement::Kind::assign ? variable_of(statement.target) : nullptr;
      if (variable == nullptr || assignments[variable] != 1 || !is_polynomial(statement.value) ||
          !(used(statement.value) - stable).empty())
        return;
      stable.insert(variable);
      environment_.definitions[variable] = statement.value;
    });
    Block outside = body;
    std::erase_if(outside, [](const Statement& statement) {
      return statement.kind == Statement::Kind::undefine || has_loop({statement});
    });
    environment_.unset = assigned(body) - assigned(outside) - parameters;
    analyses_ = 0;
    carriers_in_use_.clear();
  }

  [[nodiscard]] bool is_for_host(const Block& block, const Context& context) const {
    const Variables all = referenced(block);
    return context.predicates.empty() && !touches_memory(block) && (all & environment_.on_device).empty() &&
           std::ranges::none_of(all, [](Var variable) { return variable->type.is_array(); });
  }

  /// Keeps a plan only if it has more parallelism than the given one. Otherwise its device variables are
  /// rolled back.
  std::optional<Block> try_plan(const std::function<std::optional<Block>()>& make_plan,
                                int parallelism_to_beat = 0) {
    const Variables before = environment_.on_device;
    std::optional<Block> planned = make_plan();
    if (planned && parallelism_of(*planned) > parallelism_to_beat) return planned;
    std::erase_if(environment_.on_device,
                  [&](Var variable) { return !before.contains(variable) && !variable->type.is_array(); });
    return std::nullopt;
  }

  Block plan_serial(const Block& block, const Variables& after, const Context& context) {
    if (block.empty()) return {};
    if (jumps(block, Statement::Kind::jump_break) || jumps(block, Statement::Kind::jump_continue))
      throw Refusal(block[0].line, "the loop may end early");
    std::string note =
        fmt::format("Line {}: one thread does what lies between the parallel loops.", block[0].line);
    for (const Statement& statement : block) {
      if (const auto obstacle = obstacles_.find(statement.line);
          obstacle != obstacles_.end() && statement.kind == Statement::Kind::loop)
        note = fmt::format("Line {}: one thread runs this loop, since {}.", statement.line,
                           obstacle->second.reason);
    }
    return kernels_.serial(block, after, context.predicates, note);
  }

  Block plan(const Block& block, const Live& after, const Context& context) {
    const std::vector<Variables> live = live_at_each(block, after);
    Block host;
    Block pending;  // the statements for the next one-thread kernel
    Variables after_pending;
    for (std::size_t at = 0; at < block.size(); ++at) {
      const Statement& statement = block[at];
      if (statement.kind == Statement::Kind::undefine && !statement.target->type.is_array()) continue;
      const bool is_scalar =
          is_for_host({statement}, context) && (referenced({statement}) & assigned(pending)).empty();
      const auto in_parallel = [&]() -> std::optional<Block> {
        Block first = plan_serial(pending, after_pending, context);
        const Live live_after{live[at + 1], after.on_break, after.on_continue};
        Context here = context;
        here.constants = constants_after({block.begin(), block.begin() + static_cast<std::ptrdiff_t>(at)},
                                         context.constants);
        const std::optional<Block> second = statement.kind == Statement::Kind::loop
                                                ? plan_loop(statement, live_after.next, here)
                                                : plan_branch(statement, live_after, here);
        append(first, second.value_or(Block{}));
        return first;
      };
      if (const auto planned = has_loop({statement}) && !(is_scalar && has_memory_loop_)
                                   ? try_plan(in_parallel)
                                   : std::nullopt) {
        pending.clear();
        append(host, *planned);
      } else if (!is_scalar && is_exit(statement) && context.is_repeated && context.predicates.empty()) {
        append(host, plan_serial(std::exchange(pending, {}), after_pending, context));
        append(host, plan_exit(statement, {live[at + 1], after.on_break, after.on_continue}, context));
      } else if (is_scalar) {
        const bool may_pass = (assigned({statement}) & referenced(pending)).empty() &&
                              !jumps({statement}, Statement::Kind::jump_break) &&
                              !jumps({statement}, Statement::Kind::jump_continue);
        if (!may_pass) append(host, plan_serial(std::exchange(pending, {}), after_pending, context));
        host.push_back(statement);
      } else {
        pending.push_back(statement);
        after_pending = live[at + 1];
      }
    }
    append(host, plan_serial(pending, after_pending, context));
    return host;
  }

  /// Whether the launcher leaves its loop depends on the device, so it waits for the answer.
  Block plan_exit(const Statement& statement, const Live& after, const Context& context) {
    if (is_for_host({evaluate(statement.value)}, context)) return plan_branch(statement, after, context);
    const Var flag = flag_for(statement);
    Block host = plan_serial({assign(use(flag), statement.value, statement.line)}, {flag}, context);
    Block yes = plan(statement.body, after, context);
    append(host, kernels_.branch_on_device(flag, std::move(yes), plan(statement.other, after, context)));
    return host;
  }

  Var flag_for(const Statement& statement) {
    const auto is_it = [&](const auto& entry) {
      return entry.first.first == statement.line && same(entry.first.second, statement.value);
    };
    if (const auto known = std::ranges::find_if(flags_, is_it); known != flags_.end()) return known->second;
    return flags_[{statement.line, statement.value}] = program_.declare("taken", bool_type());
  }

  Block plan_branch(const Statement& statement, const Live& after, const Context& context) {
    if (is_for_host({evaluate(statement.value)}, context)) {
      Block yes = plan(statement.body, after, context);
      return {branch(statement.value, std::move(yes), plan(statement.other, after, context))};
    }
    const Var flag = flag_for(statement);
    const Expr taken = use(flag);
    Block host = plan_serial({assign(taken, statement.value, statement.line)}, {flag}, context);
    for (const bool outcome : {true, false}) {
      Context inner = context;
      inner.predicates.push_back(outcome ? taken : negation(taken));
      append(host, plan(outcome ? statement.body : statement.other, after, inner));
    }
    return host;
  }

  Block guarded(const Guard& guard, const Block& fast, const Statement& loop, const Variables& after,
                const Context& context) {
    if ((guard.tests.empty() || program_.is_plain) && !guard.checks_passed) return fast;
    Predicates predicates = context.predicates;
    if (guard.checks_passed) predicates.push_back(negation(guard.checks_passed));
    const Block slow = kernels_.serial(
        {loop}, after, predicates,
        fmt::format("Line {}: one thread runs the loop as written if a check fails.", loop.line));
    Block block = guard.extents;
    append(block, guard.tests.empty()
                      ? fast
                      : Block{branch(all_of(guard.tests), fast, guard.checks_passed ? Block{} : slow)});
    if (guard.checks_passed) append(block, slow);
    return block;
  }

  /// If the loop is a transformed one, `original` runs where its checks fail.
  Block plan_nest(const Statement& loop, const Nest& nest, const Variables& after, const Context& context,
                  const Statement* original = nullptr) {
    const LoopBounds& bounds = *loop.bounds;
    const Variables others = after - Variables{bounds.counter};
    Guard guard = nest.guard;
    if (context.is_repeated && (guard.checks_passed || !nest.reductions.empty() ||
                                !nest.conflicting_stores.empty() || !nest.scans.empty())) {
      Expr items = number(1, int64_type());
      for (const Statement* level : nest.loops)
        items = binary(items, "*", without_traps(trip_count(*level->bounds)));
      guard.tests.push_back(binary(items, ">=", number(min_shared_items)));
    }
    Block block = kernels_.parallel(loop, nest, others, context.predicates, [&](const Block& fast) {
      return guarded(guard, fast, original != nullptr ? *original : loop, others, context);
    });
    const Expr end = counter_at(bounds, extreme("larger", without_traps(trip_count(bounds)), number(0)));
    if (after.contains(bounds.counter))
      append(block, plan({assign(use(bounds.counter), end, loop.line)}, {after}, context));
    return block;
  }

  std::optional<Nest> nest_of(const Statement& loop, const Variables& after, const Context& context,
                              decltype(analyse_nest)& analyse) {
    for (const Var variable : live_before(loop, {after}) & referenced({loop})) {
      if (variable->type.is_array()) environment_.on_device.insert(variable);
    }
    try {
      if (++analyses_ > max_analyses) throw Refusal(loop.line, "the function has too many loops to analyse");
      Environment environment = environment_;
      if (&analyse == &analyse_scan) environment.starts = context.constants;
      Nest nest = analyse(loop, after, environment, context.checks_overlap, program_);
      if (after.contains(loop.bounds->counter) && touches_memory(trip_count(*loop.bounds)))
        throw Refusal(loop.line, "the counter's last value depends on memory");
      // Each of many launches would need a whole grid, and most of it would have nothing to do.
      const auto is_open = [&](const Statement* level) {
        const Expr count = trip_count(*level->bounds);
        return touches_memory(count) || !(used(count) & environment_.on_device).empty();
      };
      if (context.is_repeated && std::ranges::any_of(nest.loops, is_open)) return std::nullopt;
      const bool has_effect =
          nest.stores || !nest.reductions.empty() || !nest.flags.empty() || !nest.scans.empty();
      return has_effect && !(nest.is_short && context.is_repeated) ? std::optional(nest) : std::nullopt;
    } catch (const Refusal& obstacle) {
      if (&analyse == &analyse_nest)
        obstacles_.emplace(loop.line, obstacle.line == 0 ? Refusal(loop.line, obstacle.reason) : obstacle);
      return std::nullopt;
    }
  }

  std::optional<Block> plan_fusion(const Statement& loop, const Variables& after, const Context& context) {
    const std::optional<Fusion> fusion = fusion_of(loop, after);
    const std::optional<Nest> nest =
        fusion ? nest_of(fusion->loop, after, context, analyse_nest) : std::nullopt;
    const auto is_fused = [&](const Statement* level) { return level->bounds->counter == fusion->counter; };
    if (!nest || !nest->sharing || std::ranges::none_of(nest->loops, is_fused)) return std::nullopt;
    return plan_nest(fusion->loop, *nest, after, context, &loop);
  }

  std::optional<Block> plan_fission(const Statement& loop, const Fission& fission, const Variables& after,
                                    const Context& context) {
    Guard guard;
    try {
      guard =
          analyse_fission(loop, fission.shared, fission.at, environment_, context.checks_overlap, program_);
    } catch (const Refusal&) {
      return std::nullopt;
    }
    Context inner = context;
    inner.checks_overlap = false;
    return guarded(guard, plan(fission.loops, {after}, inner), loop, after, context);
  }

  /// The launcher runs the loop, and launches kernels for what is within it.
  std::optional<Block> plan_host_loop(const Statement& loop, const Variables& after, const Context& context) {
    Statement header = loop;
    header.body.clear();
    if (!is_for_host({header}, context)) {
      const std::optional<Block> endless =
          context.predicates.empty() ? with_test_as_break(loop) : std::nullopt;
      if (!endless) return std::nullopt;
      Block host =
          plan({endless->begin(), endless->end() - 1}, {live_before(endless->back(), {after})}, context);
      const std::optional<Block> rest = plan_host_loop(endless->back(), after, context);
      append(host, rest.value_or(Block{}));
      return rest ? std::optional(host) : std::nullopt;
    }
    Context inner = context;
    inner.is_repeated = true;
    inner.constants.clear();
    try {
      header.body = plan(loop.body, live_in_body(loop, after), inner);
    } catch (const Refusal&) {
      return std::nullopt;
    }
    // A loop that doubles a size, or runs until it converges, is short enough for reductions alone to pay.
    const bool is_brief = !loop.bounds || jumps(loop.body, Statement::Kind::jump_break);
    return parallelism_of(header.body, is_brief) > 0 ? std::optional(Block{header}) : std::nullopt;
  }

  std::optional<Block> plan_unswitched(const Statement& loop, const Variables& after,
                                       const Context& context) {
    const std::optional<Statement> copies =
        context.unswitchings < max_unswitchings ? unswitched(loop, environment_.on_device) : std::nullopt;
    if (!copies) return std::nullopt;
    Block block = {*copies};
    canonicalise_loops(block, program_);
    remove_dead_code(block, after);
    Context inner = context;
    ++inner.unswitchings;
    return plan(block, {after}, inner);
  }

  std::optional<Block> plan_loop(const Statement& loop, const Variables& after, const Context& context) {
    const auto in_copies = [&] { return plan_unswitched(loop, after, context); };
    const bool copies_first = chooses_stores(loop);
    if (std::optional<Block> copies = copies_first ? try_plan(in_copies) : std::nullopt) return copies;
    const std::optional<Nest> nest = nest_of(loop, after, context, analyse_nest);
    const int parallelism = nest ? nest->parallelism() : 0;
    int loops = 0;
    for_each_statement(Block{loop}, [&](const Statement& statement) {
      loops += statement.kind == Statement::Kind::loop ? 1 : 0;
    });
    std::optional<Block> better;
    const auto consider = [&](const std::function<std::optional<Block>()>& make_plan) {
      if (!better && parallelism <= loops && analyses_ < max_analyses)
        better = try_plan(make_plan, parallelism);
    };
    if (!copies_first) consider(in_copies);
    if (nest) consider([&] { return plan_fusion(loop, after, context); });
    const std::vector<Fission> fissions = fissions_of(loop, after);
    for (std::size_t at = 0; at < std::min(fissions.size(), max_fissions); ++at)
      consider([&] { return plan_fission(loop, fissions[at], after, context); });
    if (!nest && !better) {
      if (const std::optional<Nest> last_writer = nest_of(loop, after, context, analyse_last_writer))
        return plan_nest(loop, *last_writer, after, context);
    }
    const bool is_settled = better || (nest && !context.is_repeated);
    const std::optional<Nest> tested =
        is_settled ? std::nullopt : nest_of(loop, after, context, analyse_tested);
    // Otherwise the outer loop may well be one of steps, whose iterations do depend on each other.
    if (tested && tested->writes_own_elements) return plan_nest(loop, *tested, after, context);
    if (!nest) consider([&] { return plan_tournament(loop, after, context); });
    if (parallelism <= 1 && loops > 1) consider([&] { return plan_host_loop(loop, after, context); });
    if (!nest) consider([&] { return plan_scan(loop, after, context); });
    if (tested && !better && !nest) return plan_nest(loop, *tested, after, context);
    return better || !nest ? better : plan_nest(loop, *nest, after, context);
  }

  /// Each round of planning must meet the same variables, or the rounds would not end.
  VariableSource variables_for(const Statement& loop) {
    return [this, &loop](const std::string& name, const Type& type) {
      for (std::string key = type.name + " " + name;; key += "'") {
        Var& variable = carriers_[{loop.bounds->counter, key}];
        if (variable == nullptr) variable = program_.declare(name, type);
        if (carriers_in_use_.insert(variable).second) return variable;
      }
    };
  }

  std::optional<Block> plan_tournament(const Statement& loop, const Variables& after,
                                       const Context& context) {
    if (!loop.bounds || context.is_repeated || !is_for_host({evaluate(trip_count(*loop.bounds))}, context))
      return std::nullopt;
    std::optional<Tournament> tournament =
        tournament_for(loop, program_.entry.body, environment_, variables_for(loop));
    if (!tournament) return std::nullopt;
    remove_dead_code(tournament->code, after);
    // A fission that moves nothing still tests that the arrays are apart.
    return tournament->needs_arrays_apart ? plan_fission(loop, {0, 0, tournament->code}, after, context)
                                          : plan(tournament->code, {after}, context);
  }

  std::optional<Block> plan_scan(const Statement& loop, const Variables& after, const Context& context) {
    if (const std::optional<Nest> scan = nest_of(loop, after, context, analyse_scan))
      return scan->is_short ? std::nullopt : std::optional(plan_nest(loop, *scan, after, context));
    if (!loop.bounds) return std::nullopt;
    const VariableSource declare = variables_for(loop);
    std::optional<Block> other = with_offsets_carried(loop, after, declare);
    if (!other) other = with_previous_element_carried(loop, declare);
    if (!other && !context.is_repeated) other = collapsed(loop, after, declare);
    if (!other) return std::nullopt;
    remove_dead_code(*other, after);
    return plan(*other, {after}, context);
  }

  Program& program_;
  Environment environment_;
  KernelBuilder kernels_;
  std::map<int, Refusal> obstacles_;                     ///< by the loop's line
  std::map<std::pair<int, Expr>, Var> flags_;            ///< by the branch's line and condition
  std::map<std::pair<Var, std::string>, Var> carriers_;  ///< by the loop's counter and the declaration
  Variables carriers_in_use_;                            ///< in this round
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
