#include "translate/compiler/print.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "translate/compiler/flow.hpp"
#include "translate/compiler/support.hpp"

namespace perceptile::translate::compiler {
namespace {

constexpr std::size_t line_width = 110;

constexpr std::string_view includes = R"(#include <cuda_runtime.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <type_traits>
)";

/// Breaks after the comma or operator that lies in the fewest brackets, and binds the least.
std::string wrapped(const std::string& text, std::size_t indent, std::size_t hanging) {
  if (indent + text.size() <= line_width) return std::string(indent, ' ') + text + "\n";
  std::size_t best = 0;
  int best_cost = INT32_MAX;
  int depth = 0;
  for (std::size_t at = 1; indent + at <= line_width && at < text.size(); ++at) {
    const char before = text[at - 1];
    depth += before == '(' || before == '[' ? 1 : before == ')' || before == ']' ? -1 : 0;
    const std::size_t rank = std::string_view(";,&|?:+-=*/").find(before);
    const bool opens_arguments = before == '(' && at >= 3 && text.compare(at - 3, 2, ">>") == 0;
    const bool is_operator = text[at] == ' ' && rank != std::string_view::npos &&
                             (rank < 2 || text[at - 2] == ' ' || text[at - 2] == before);
    const int cost = opens_arguments ? 8 * depth - 9 : 8 * depth + static_cast<int>(rank / 2);
    if ((is_operator || opens_arguments) && at > 16 && cost <= best_cost)
      std::tie(best, best_cost) = std::pair(at, cost);
  }
  if (best == 0) return std::string(indent, ' ') + text + "\n";
  return std::string(indent, ' ') + text.substr(0, best) + "\n" +
         wrapped(text.substr(text.find_first_not_of(' ', best)), hanging, hanging);
}

std::string commented(const std::string& text) {
  const std::size_t end = text.size() + 3 <= line_width ? std::string::npos : text.rfind(' ', line_width - 3);
  return "// " + text.substr(0, end) + "\n" +
         (end == std::string::npos ? "" : commented(text.substr(end + 1)));
}

std::string declarator(const Type& type, const std::string& name) {
  return type.is_array() ? declarator(*type.element, fmt::format("{}[{}]", name, type.length))
                         : type.name + " " + name;
}

/// A short body of loads and arithmetic, repeated an unknown number of times, waits for memory unless it is
/// unrolled far.
bool gains_from_unrolling(const Statement& loop) {
  const auto is_assignment = [](const Statement& statement) {
    return statement.kind == Statement::Kind::assign;
  };
  return loop.bounds && !constant_value(loop.bounds->limit) && loop.body.size() <= 3 &&
         std::ranges::all_of(loop.body, is_assignment) && touches_memory(loop.body) &&
         !any_node(loop.body, [](const Expr& node) { return is(node, Node::Kind::call); });
}

/// Only the serial loops within a distributed loop are candidates.
std::set<const Statement*> loops_to_unroll(const Block& body) {
  std::set<const Statement*> loops;
  for_each_statement(body, [&](const Statement& shared) {
    if (shared.distribution == Distribution::none) return;
    for_each_statement(shared.body, [&](const Statement& inner) {
      if (gains_from_unrolling(inner)) loops.insert(&inner);
    });
  });
  return loops;
}

class Printer {
 public:
  explicit Printer(const Program& program) : program_(program) {}

  Translation translation() {
    const Function& entry = program_.entry;
    for (const Record& record : program_.records) names_.emplace_back(&record, record.name);
    names_.emplace_back(&entry, entry.name + "_launch");
    gather(entry, true);
    Translation result;
    for (const auto& [at, callee] : program_.omissions)
      result.notes.push_back(fmt::format("Line {}: the call of {} is left out.", at, callee));
    std::string kernels;
    for (const Var global : globals_) kernels += definition(global);
    if (!kernels.empty()) kernels.insert(0, "\n");
    for (const Function* function : functions_) {
      kernels += "\n" + definition(*function);
      if (!function->note.empty() && std::ranges::count(result.notes, function->note) == 0)
        result.notes.push_back(function->note);
    }
    std::string launcher = "// Takes device pointers, and only enqueues work on the stream.\n";
    if (std::ranges::count(globals_, Variable::Storage::global, &Variable::storage) > 0 ||
        kernels.find("holds_claim(") != std::string::npos) {
      result.notes.emplace_back(
          "Values pass between kernels in __device__ variables, so two calls must not run at once.");
      launcher += commented(result.notes.back());
    }
    launcher += definition(entry);

    result.kernels =
        fmt::format("// {}, translated by perceptile-translate. Line numbers are those of the source.\n{}",
                    entry.name, includes);
    for (const Record& record : program_.records) {
      result.kernels += fmt::format("\nstruct {} {{\n", record.name);
      for (const auto& [name, type] : record.fields)
        result.kernels += fmt::format("  {};\n", declarator(type, name));
      result.kernels += "};\n";
    }
    result.kernels +=
        fmt::format("\nnamespace {{\n\n{}{}\n}}  // namespace\n", device_support(kernels, launcher), kernels);
    const std::string support = host_support(launcher);
    result.launcher = (support.empty() ? "" : "namespace {\n" + support + "\n}  // namespace\n\n") + launcher;
    return result;
  }

 private:
  [[nodiscard]] bool is_named(const void* thing) const {
    return std::ranges::count(names_, thing, &Names::value_type::first) > 0;
  }

  std::string name(const void* thing, const std::string& wanted) {
    std::string free = wanted;
    for (int number = 2; std::ranges::count(names_, free, &Names::value_type::second) > 0; ++number)
      free = fmt::format("{}_{}", wanted, number);
    return names_.emplace_back(thing, free).second;
  }

  void gather(const Expr& node, bool is_on_host) {
    if (const Var variable = node->variable;
        variable != nullptr && variable->storage != Variable::Storage::local && !is_named(variable)) {
      if (variable->initial) gather(variable->initial, false);
      name(variable, unreserved_globally(variable->name));
      globals_.push_back(variable);
    }
    if (const Function* callee = node->function) {
      const bool calls_on_host = is_on_host && is(node, Node::Kind::call) && on_host_.insert(callee).second;
      if (calls_on_host || !is_named(callee)) gather(*callee, calls_on_host);
      if (!is_named(callee)) {
        name(callee, unreserved_globally(callee->name));
        functions_.push_back(callee);
      }
    }
    for (const Expr& operand : node->operands) gather(operand, is_on_host);
  }

  void gather(const Function& function, bool is_on_host) {
    for_each_statement(function.body, [&](const Statement& statement) {
      for (const Expr& expression : expressions_of(statement)) gather(expression, is_on_host);
    });
  }

  std::string definition(Var global) {
    const std::string declaration = declarator(global->type, print(use(global), names_));
    const char* const kind = global->storage == Variable::Storage::constant ? "constexpr "
                             : global->initial                              ? "__device__ const "
                                                                            : "__device__ ";
    return wrapped(
        kind + declaration + (global->initial ? " = " + print(global->initial, names_, true) : "") + ";", 0,
        4);
  }

  std::string definition(const Function& function) {
    const Names outer = names_;
    const bool is_launcher = function.kind == Function::Kind::launcher;
    const std::string function_name = std::ranges::find(names_, &function, &Names::value_type::first)->second;
    const Variables needed = referenced(function.body);
    std::string parameters;
    for (const Var parameter : function.parameters) {
      const std::string called = name(parameter, unreserved(parameter->name));
      parameters += (parameters.empty() ? "" : ", ") + parameter->type.name;
      if (function.is_restricted && parameter->type.is_pointer()) parameters += " __restrict__";
      parameters += needed.contains(parameter) ? " " + called : " /*" + called + "*/";
    }
    if (is_launcher) parameters += (parameters.empty() ? "" : ", ") + std::string("cudaStream_t stream");
    Block body = function.body;
    if (is_launcher)
      body.push_back({.kind = Statement::Kind::jump_return, .value = verbatim("cudaGetLastError()", {})});
    unrolled_ = loops_to_unroll(body);
    // Unless it is told that one block may have all the registers, ptxas keeps only a few loads in flight.
    const std::string launch_bounds = unrolled_.empty() ? "" : " __launch_bounds__(threads_per_block, 1)";
    const std::string head = is_launcher                               ? "cudaError_t"
                             : function.kind == Function::Kind::kernel ? "__global__ void" + launch_bounds
                             : function.parallelism > 0                ? "__device__ __forceinline__ void"
                             : on_host_.contains(&function) ? "__host__ __device__ " + function.result.name
                                                            : "__device__ " + function.result.name;
    text_ = function.note.empty() ? "" : commented(function.note);
    line(fmt::format("{} {}({}) {{", head, function_name, parameters));
    print_block(body, {});
    line("}");
    names_ = outer;
    return text_;
  }

  void line(const std::string& text) { text_ += wrapped(text, indent_, indent_ + 4); }

  std::string declared(Var variable) {
    return declarator(variable->type, name(variable, unreserved(variable->name)));
  }

  [[nodiscard]] std::string condition(const Expr& value) const {
    return print(value, names_, value->type == bool_type());
  }

  [[nodiscard]] std::string assignment(const Statement& statement) const {
    const std::string target = print(statement.target, names_);
    const bool steps =
        (statement.operation == "+" || statement.operation == "-") && constant_value(statement.value) == 1;
    if (steps && statement.target->type != bool_type())
      return statement.operation + statement.operation + target;
    const Type& type = statement.target->type;
    const Expr& value = statement.value;
    const bool converts =
        statement.operation.empty() || (is(value, Node::Kind::cast) && type.is_number() &&
                                        common_type(type, value->operands[0]->type) == value->type);
    return fmt::format("{} {}= {}", target, statement.operation, print(value, names_, converts));
  }

  /// Declares what the statement needs from outside. True if that printed the statement too.
  bool declare(const Block& statements, std::size_t at, const std::vector<Variables>& live) {
    const Statement& statement = statements[at];
    Variables needed = referenced({statement});
    if (statement.kind == Statement::Kind::branch || statement.kind == Statement::Kind::loop) {
      const Variables in_header =
          statement.kind == Statement::Kind::loop ? referenced(statement.other) : Variables{};
      needed = needed & (live[at] | live[at + 1] | in_header |
                         (statement.is_do_while ? used(statement.value) : Variables{}));
      if (statement.bounds && !live[at + 1].contains(statement.bounds->counter))
        needed.erase(statement.bounds->counter);
    }
    const bool is_plain_assignment = statement.kind == Statement::Kind::assign && statement.operation.empty();
    const Var defined = is_plain_assignment ? variable_of(statement.target) : nullptr;
    for (const Var variable : needed) {
      if (!is_named(variable) && (variable != defined || live[at].contains(variable)))
        line(declared(variable) + (variable->type.is_array() ? ";" : "{};"));
    }
    if (defined == nullptr || is_named(defined)) return false;
    const bool is_const =
        !defined->type.is_pointer() &&
        !assigned(Block(statements.begin() + static_cast<std::ptrdiff_t>(at) + 1, statements.end()))
             .contains(defined);
    const std::string value = print(statement.value, names_, true);
    line((is_const ? "const " : "") + declared(defined) + " = " + value + ";");
    return true;
  }

  void print_block(const Block& statements, const Live& after) {
    const std::size_t outer = names_.size();
    indent_ += 2;
    const std::vector<Variables> live = live_at_each(statements, after);
    for (std::size_t at = 0; at < statements.size(); ++at) {
      if (statements[at].kind != Statement::Kind::undefine && !declare(statements, at, live))
        print_statement(statements[at], {live[at + 1], after.on_break, after.on_continue});
    }
    indent_ -= 2;
    names_.resize(outer);
  }

  void print_statement(const Statement& statement, const Live& after) {
    switch (statement.kind) {
        // clang-format off
      case Statement::Kind::undefine: return;
      case Statement::Kind::assign: return line(assignment(statement) + ";");
      case Statement::Kind::evaluate: return line(print(statement.value, names_) + ";");
      case Statement::Kind::branch: return print_branches(statement, after, "");
      case Statement::Kind::loop: return print_loop(statement, after.next);
      case Statement::Kind::jump_break: return line("break;");
      case Statement::Kind::jump_continue: return line(is_in_lambda_ ? "return;" : "continue;");
      case Statement::Kind::jump_return: return line(statement.value ? "return " + print(statement.value, names_, true) + ";" : "return;");
        // clang-format on
    }
  }

  void print_branches(const Statement& statement, const Live& after, const std::string& lead) {
    const std::string head = lead + "if (" + condition(statement.value) + ") ";
    if (lead.empty() && statement.other.empty() && statement.body.size() == 1 && !has_loop(statement.body) &&
        statement.body[0].kind != Statement::Kind::branch) {
      const std::size_t start = text_.size();
      print_block(statement.body, after);
      const std::string only = text_.substr(start);
      const bool fits =
          !only.empty() && std::ranges::count(only, '\n') == 1 && head.size() + only.size() - 3 <= line_width;
      text_.resize(start);
      if (fits) return line(head + only.substr(indent_ + 2, only.size() - indent_ - 3));
    }
    line(head + "{");
    print_block(statement.body, after);
    const bool chains =
        statement.other.size() == 1 && statement.other[0].kind == Statement::Kind::branch &&
        std::ranges::all_of(used(statement.other[0].value), [&](Var variable) { return is_named(variable); });
    if (chains) return print_branches(statement.other[0], after, "} else ");
    if (!statement.other.empty()) line("} else {");
    print_block(statement.other, after);
    line("}");
  }

  void print_loop(const Statement& statement, const Variables& after) {
    const std::size_t outer = names_.size();
    const std::optional<LoopBounds>& bounds = statement.bounds;
    std::string first;
    Block steps = statement.other;
    if (bounds) {
      const std::string start = print(bounds->start, names_, true);
      first = (is_named(bounds->counter) ? print(use(bounds->counter), names_) : declared(bounds->counter)) +
              " = " + start;
      steps.push_back(assign(use(bounds->counter), bounds->step, 0, bounds->down ? "-" : "+"));
    }
    std::string step;
    for (const Statement& part : steps) {
      if (part.kind == Statement::Kind::assign) step += (step.empty() ? "" : ", ") + assignment(part);
    }
    const std::string test = statement.value ? condition(statement.value) : "true";
    if (statement.distribution != Distribution::none) {
      const std::string& item = names_.back().second;
      const std::string count = print(uncast(bounds->limit), names_);
      is_in_lambda_ = statement.distribution == Distribution::unrolled;
      line(is_in_lambda_ ? fmt::format("for_each_item({}, [&](auto {}) {{", count, item)
                         : fmt::format("for (int64_t {} = grid_thread(); {} < {}; {} += grid_threads()) {{",
                                       item, item, count, item));
    } else {
      if (unrolled_.contains(&statement)) text_ += "#pragma unroll inner_unrolling\n";
      line(statement.is_do_while ? "do {"
           : step.empty()        ? "while (" + test + ") {"
                                 : fmt::format("for ({}; {}; {}) {{", first, test, step));
    }
    print_block(statement.body, live_in_body(statement, after));
    line(std::exchange(is_in_lambda_, false) ? "});"
         : statement.is_do_while             ? "} while (" + test + ");"
                                             : "}");
    names_.resize(outer);
  }

  const Program& program_;
  Names names_;
  std::vector<Var> globals_;
  std::vector<const Function*> functions_;  ///< each after those that it calls
  std::set<const Function*> on_host_;
  std::string text_;
  std::size_t indent_ = 0;
  bool is_in_lambda_ = false;
  std::set<const Statement*> unrolled_;  ///< in the function that is being printed
};

}  // namespace

Translation print(const Program& program) { return Printer(program).translation(); }

}  // namespace perceptile::translate::compiler
