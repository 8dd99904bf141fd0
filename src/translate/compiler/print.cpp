#include "translate/compiler/print.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "translate/compiler/flow.hpp"
#include "translate/compiler/support.hpp"
#include "util/text.hpp"

namespace perceptile::translate::compiler {
namespace {

constexpr std::size_t line_width = 110;
constexpr std::string_view scratch_prefix = "scratch->";

constexpr std::string_view includes = R"(#include <cuda_runtime.h>
#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <type_traits>
)";

constexpr std::string_view plain_includes = "#include <math.h>\n#include <stdint.h>\n";

constexpr std::string_view allocating_launcher = R"(
// The same, with scratch memory from the stream's pool.
{0} {{
  void* memory = nullptr;
  const cudaError_t allocated = cudaMallocAsync(&memory, {1}_scratch_bytes, stream);
  if (allocated != cudaSuccess) return allocated;
{2}  const cudaError_t freed = cudaFreeAsync(memory, stream);
  return enqueued != cudaSuccess ? enqueued : freed;
}}
)";

constexpr std::string_view waiting_note =
    "The launcher waits for the stream to learn when a loop ends, so no CUDA graph can capture it.";

bool clears_itself(Var global) { return global->type.name == "ClaimTable"; }

bool waits(const Function& launcher) {
  return any_node(launcher.body, [](const Expr& node) { return is(node, Node::Kind::call, "read_back"); });
}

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
    if (shared.distribution != Distribution::strided) return;
    for_each_statement(shared.body, [&](const Statement& inner) {
      if (gains_from_unrolling(inner)) loops.insert(&inner);
    });
  });
  return loops;
}

/// Whether the statement binds a parameter of the callback, so that its frame prints it.
bool is_binding(const Statement& statement, const Statement& loop) {
  return statement.kind == Statement::Kind::assign && loop.distribution == Distribution::callback &&
         std::ranges::count(loop.parameters, variable_of(statement.target)) > 0;
}

class Printer {
 public:
  explicit Printer(const Program& program) : program_(program) {}

  Translation translation() {
    const Function& entry = program_.entry;
    for (const Record& record : program_.records) names_.emplace_back(&record, record.name);
    names_.emplace_back(&entry, entry.name + (needs_scratch(entry) ? "_enqueue" : "_launch"));
    gather(entry, true);
    Translation result;
    for (const auto& [at, callee] : program_.omissions)
      result.notes.push_back(fmt::format("Line {}: the call of {} is left out.", at, callee));
    std::string kernels = globals_text();
    for (const Function* function : functions_) {
      kernels += "\n" + definition(*function);
      if (!function->note.empty() && std::ranges::count(result.notes, function->note) == 0)
        result.notes.push_back(function->note);
    }
    if (waits(entry)) result.notes.emplace_back(waiting_note);
    result.needs_scratch = needs_scratch(entry);
    const std::string launcher = result.needs_scratch ? launchers_with_scratch() : definition(entry);
    const std::string host = host_support(launcher);
    const std::string device = device_support(kernels, host + launcher);
    std::string records;
    for (const Record& record : program_.records) {
      records += fmt::format("\n{} {} {{\n", record.is_union ? "union" : "struct", record.name);
      for (const auto& [name, type] : record.fields)
        records += fmt::format("  {};\n", declarator(type, name));
      records += "};\n";
    }
    if (program_.is_plain) {
      const bool needs_more = !device.empty();
      result.kernels =
          fmt::format("{}{}{}{}", needs_more ? includes : plain_includes, records, device, kernels);
      result.launcher = host + launcher;
      return result;
    }
    result.kernels = fmt::format(
        "// {}, translated by perceptile-translate. Line numbers are those of the source.\n{}{}"
        "\nnamespace {{\n\n{}{}\n}}  // namespace\n",
        entry.name, includes, records, device, kernels);
    result.launcher = (host.empty() ? "" : "namespace {\n" + host + "\n}  // namespace\n\n") + launcher;
    return result;
  }

 private:
  std::string globals_text() {
    std::string constants;
    std::string scratch;
    std::ranges::stable_sort(globals_, {}, clears_itself);
    for (const Var global : globals_) {
      const std::string called = print(use(global), names_);
      if (global->storage == Variable::Storage::global) {
        scratch += fmt::format("  {};\n", declarator(global->type, called.substr(scratch_prefix.size())));
        continue;
      }
      const char* const kind =
          global->storage == Variable::Storage::constant ? "constexpr" : "__device__ const";
      constants += wrapped(fmt::format("{} {} = {};", kind, declarator(global->type, called),
                                       print(global->initial, names_, true)),
                           0, 4);
    }
    return (constants.empty() ? "" : "\n" + constants) +
           (scratch.empty() ? ""
                            : "\n// What one kernel leaves for the next. Each call has its own.\n"
                              "struct alignas(16) Scratch {\n" +
                                  scratch + "};\n");
  }

  std::string launchers_with_scratch() {
    const Function& entry = program_.entry;
    std::string parameters;
    std::string arguments;
    for (const Var parameter : entry.parameters) {
      parameters += fmt::format("{} {}, ", parameter->type.name, unreserved(parameter->name));
      arguments += unreserved(parameter->name) + ", ";
    }
    std::string head =
        wrapped(fmt::format("cudaError_t {}_launch({}cudaStream_t stream)", entry.name, parameters), 0, 4);
    head.pop_back();
    return fmt::format("constexpr size_t {}_scratch_bytes = sizeof(Scratch);\n\n{}", entry.name,
                       definition(entry)) +
           fmt::format(allocating_launcher, head, entry.name,
                       wrapped(fmt::format("const cudaError_t enqueued = {}_enqueue({}memory, stream);",
                                           entry.name, arguments),
                               2, 6));
  }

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
      const bool is_scratch = variable->storage == Variable::Storage::global;
      name(variable,
           fmt::format("{}{}", is_scratch ? scratch_prefix : "", unreserved_globally(variable->name)));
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

  std::string parameters_of(const Function& function) {
    const bool is_launcher = function.kind == Function::Kind::launcher;
    const Variables needed = referenced(function.body);
    std::vector<std::string> list;
    if (!function.schedule.empty()) list.push_back(function.schedule + " " + lower_case(function.schedule));
    for (const Var parameter : function.parameters) {
      const std::string called = name(parameter, unreserved(parameter->name));
      const bool is_restricted = function.is_restricted && parameter->type.is_pointer();
      list.push_back(
          fmt::format("{}{} {}", parameter->type.name, is_restricted ? " __restrict__" : "",
                      needed.contains(parameter) || program_.is_plain ? called : "/*" + called + "*/"));
    }
    if (needs_scratch(function)) list.emplace_back(is_launcher ? "void* memory" : "Scratch* scratch");
    if (is_launcher) list.emplace_back("cudaStream_t stream");
    return fmt::format("{}", fmt::join(list, ", "));
  }

  [[nodiscard]] std::string head_of(const Function& function) const {
    if (function.kind == Function::Kind::launcher) return "cudaError_t";
    if (function.kind == Function::Kind::helper) {
      return function.parallelism > 0
                 ? "__device__ __forceinline__ void"
                 : (on_host_.contains(&function) ? "__host__ __device__ " : "__device__ ") +
                       function.result.name;
    }
    // Unless it is told that one block may have all the registers, ptxas keeps only a few loads in flight.
    return function.schedule == "Tiling" ? "__global__ void __launch_bounds__(tile_threads, 1)"
           : function.schedule == "Team" ? "__global__ void __launch_bounds__(threads_per_block)"
           : unrolled_.empty()           ? "__global__ void"
                                         : "__global__ void __launch_bounds__(threads_per_block, 1)";
  }

  std::string definition(const Function& function) {
    const Names outer = names_;
    const std::string function_name = std::ranges::find(names_, &function, &Names::value_type::first)->second;
    Block body = function.body;
    std::string note = function.note;
    if (function.kind == Function::Kind::launcher) {
      note = waits(function) ? std::string(waiting_note)
                             : "Takes device pointers, and only enqueues work on the stream.";
      if (needs_scratch(function)) {
        note += fmt::format(" `memory` is {}_scratch_bytes on the device, aligned to 16.", function.name);
        const auto table = std::ranges::find_if(globals_, clears_itself);
        const std::string cleared = table == globals_.end()
                                        ? "sizeof(Scratch)"
                                        : fmt::format("offsetof(Scratch, {})", (*table)->name);
        body.insert(
            body.begin(),
            {evaluate(verbatim("Scratch* const scratch = static_cast<Scratch*>(memory)", {})),
             evaluate(verbatim(fmt::format("cudaMemsetAsync(scratch, 0, {}, stream)", cleared), {}))});
      }
      if (allocates(body)) body.insert(body.begin(), evaluate(verbatim("StreamHeap heap{stream}", {})));
      body.push_back(return_of(verbatim("cudaGetLastError()", {})));
    }
    unrolled_ = program_.is_plain ? std::set<const Statement*>{} : loops_to_unroll(body);
    text_ = note.empty() || program_.is_plain ? "" : commented(note);
    if (!function.schedule.empty()) line(fmt::format("template <typename {}>", function.schedule));
    line(fmt::format("{} {}({}) {{", head_of(function), function_name, parameters_of(function)));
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

  void print_block(const Block& statements, const Live& after, std::size_t first = 0) {
    const std::size_t outer = names_.size();
    indent_ += 2;
    const std::vector<Variables> live = live_at_each(statements, after);
    for (std::size_t at = first; at < statements.size(); ++at) {
      if (statements[at].kind != Statement::Kind::undefine && !declare(statements, at, live))
        print_statement(statements[at], {live[at + 1], after.on_break, after.on_continue});
      if (statements[at].target && allocates({statements[at]}))
        line("if (heap.error != cudaSuccess) return heap.error;");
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
      case Statement::Kind::jump_continue: return line(continue_returns_ ? "return;" : "continue;");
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

  std::string parameter_of(const Statement& lambda, Var parameter) {
    if (parameter->type.name == "auto") return "auto " + parameter->name;
    return referenced(lambda.body).contains(parameter) ? declared(parameter) : parameter->type.name;
  }

  /// The lines before and after the body of a loop that the scheduler made.
  std::pair<std::string, std::string> frame_of(const Statement& loop) {
    if (loop.distribution == Distribution::closure) {
      std::vector<std::string> parameters;
      parameters.reserve(loop.parameters.size());
      for (const Var parameter : loop.parameters) parameters.push_back(parameter_of(loop, parameter));
      return {fmt::format("const auto {} = [&]({}) {{", loop.operation, fmt::join(parameters, ", ")), "};"};
    }
    const std::string count = print(uncast(loop.bounds->limit), names_);
    if (loop.distribution == Distribution::callback && !loop.parameters.empty()) {
      std::string parameters = parameter_of(loop, loop.bounds->counter);
      std::string arguments;
      for (const Statement& binding : loop.body) {
        if (!is_binding(binding, loop)) continue;
        arguments += ", " + print(binding.value, names_);
        parameters += ", " + declared(variable_of(binding.target));
      }
      return {fmt::format("{}({}, [&]({}) {{", loop.operation, count, parameters), "}" + arguments + ");"};
    }
    const std::string declaration = declared(loop.bounds->counter);
    const std::string item = names_.back().second;
    if (loop.distribution == Distribution::callback)
      return {fmt::format("{}({}, [&]({}) {{", loop.operation, count,
                          loop.operation == "for_each_item" ? "auto " + item : declaration),
              "});"};
    if (loop.distribution == Distribution::strided)
      return {fmt::format("for ({0} = grid_thread(); {1} < {2}; {1} += grid_threads()) {{", declaration, item,
                          count),
              "}"};
    line(fmt::format("const {} = blockIdx.x * {} + threadIdx.x;", declaration,
                     loop.bounds->counter->type.bytes == 8 ? "int64_t(blockDim.x)" : "blockDim.x"));
    return {fmt::format("if ({} < {}) {{", item, count), "}"};
  }

  std::pair<std::string, std::string> serial_frame_of(const Statement& loop) {
    const std::optional<LoopBounds>& bounds = loop.bounds;
    std::string first;
    Block steps = loop.other;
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
    const std::string test = loop.value ? condition(loop.value) : "true";
    if (loop.is_do_while) return {"do {", "} while (" + test + ");"};
    return {step.empty() ? "while (" + test + ") {" : fmt::format("for ({}; {}; {}) {{", first, test, step),
            "}"};
  }

  void print_loop(const Statement& loop, const Variables& after) {
    const std::size_t outer = names_.size();
    const bool is_serial = loop.distribution == Distribution::none;
    const auto [opening, closing] = is_serial ? serial_frame_of(loop) : frame_of(loop);
    if (unrolled_.contains(&loop)) text_ += "#pragma unroll inner_unrolling\n";
    line(opening);
    const bool outer_returns =
        std::exchange(continue_returns_, !is_serial && loop.distribution != Distribution::strided);
    const auto binds = [&](const Statement& statement) { return is_binding(statement, loop); };
    print_block(loop.body, live_in_body(loop, after), std::ranges::count_if(loop.body, binds));
    continue_returns_ = outer_returns;
    line(closing);
    names_.resize(outer);
  }

  const Program& program_;
  Names names_;
  std::vector<Var> globals_;
  std::vector<const Function*> functions_;  ///< each after those that it calls
  std::set<const Function*> on_host_;
  std::string text_;
  std::size_t indent_ = 0;
  bool continue_returns_ = false;  ///< the innermost loop is printed as a lambda, or as the end of a kernel
  std::set<const Statement*> unrolled_;  ///< in the function that is being printed
};

}  // namespace

Translation print(const Program& program) { return Printer(program).translation(); }

}  // namespace perceptile::translate::compiler
