#include "translate/tester/fortran.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "translate/source.hpp"
#include "util/files.hpp"
#include "util/text.hpp"

namespace perceptile::translate {
namespace {

using testbed::function::Scalar;

bool mentions(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

/// What follows `open`, up to one of `ends`.
std::string text_after(const std::string& text, const std::string& open, const char* ends) {
  if (!mentions(text, open)) return {};
  const std::size_t start = text.find(open) + open.size();
  return text.substr(start, text.find_first_of(ends, start) - start);
}

/// A module, a program or a procedure, as -fdump-fortran-original prints it.
struct FortranScope {
  std::string name, parent;
  std::map<std::string, std::string> symbols{};  ///< the dump's lines for each symbol
  std::string code{};
};

std::vector<FortranScope> scopes_in(const std::string& dump) {
  std::vector<FortranScope> scopes;
  std::map<std::size_t, std::size_t> open;  // by indentation
  std::string* text = nullptr;
  std::istringstream lines(dump);
  for (std::string line; std::getline(lines, line);) {
    const std::size_t indent = std::min(line.find_first_not_of(' '), line.size());
    const std::string_view rest = std::string_view(line).substr(indent);
    if (rest.starts_with("procedure name = ")) {
      const std::string parent = open.contains(indent - 2) ? scopes[open[indent - 2]].name : "";
      open[indent] = scopes.size();
      scopes.push_back({text_after(line, "= ", " "), parent});
      text = nullptr;
    } else if (rest.starts_with("symtree: ") && open.contains(indent - 2)) {
      text = &scopes[open[indent - 2]].symbols[text_after(line, "symbol: '", "'")];
    } else if (rest.starts_with("code:") && open.contains(indent - 2)) {
      text = &scopes[open[indent - 2]].code;
    }
    if (text != nullptr) *text += line + " \n";
  }
  return scopes;
}

struct FortranProcedure {
  const FortranScope* scope;
  std::string symbol;  ///< the dump's lines for the procedure's symbol

  [[nodiscard]] bool is_called_in(const std::string& code) const {
    return mentions(code, "CALL " + scope->name + " ") || mentions(code, " " + scope->name + "[[") ||
           mentions(code, "(" + scope->name + "[[");
  }
  [[nodiscard]] std::string linker_name() const {
    if (mentions(symbol, "binding_label: '")) return text_after(symbol, "binding_label: '", "'");
    return scope->parent.empty() ? scope->name + "_" : fmt::format("__{}_MOD_{}", scope->parent, scope->name);
  }
};

std::vector<FortranProcedure> procedures_in(const std::vector<FortranScope>& scopes) {
  std::vector<FortranProcedure> found;
  for (const FortranScope& scope : scopes) {
    const auto owner =
        std::ranges::find(scopes, scope.parent.empty() ? scope.name : scope.parent, &FortranScope::name);
    const auto symbol = owner->symbols.find(scope.name);
    if (symbol != owner->symbols.end() && mentions(symbol->second, "(PROCEDURE") &&
        !mentions(symbol->second, "PROGRAM"))
      found.push_back({&scope, symbol->second});
  }
  return found;
}

FortranProcedure chosen_among(const std::vector<FortranProcedure>& all, const std::string& wanted) {
  std::vector<FortranProcedure> chosen;
  std::string names;
  for (const FortranProcedure& candidate : all) {
    if (mentions(candidate.symbol, "INTERNAL-PROC")) continue;
    names += (names.empty() ? "" : ", ") + candidate.scope->name;
    const auto calls_it = [&](const FortranProcedure& other) {
      return other.scope != candidate.scope && candidate.is_called_in(other.scope->code);
    };
    if (wanted.empty() ? std::ranges::none_of(all, calls_it) : candidate.scope->name == wanted)
      chosen.push_back(candidate);
  }
  if (names.empty()) throw Refusal(0, "the text defines no subroutine or function");
  if (chosen.size() != 1) throw Refusal(0, "name the procedure to translate: " + names);
  return chosen[0];
}

/// An argument with no INTENT may be set if it is assigned, or passed to another of the file's procedures.
bool may_be_set(const std::string& name, const FortranScope& scope,
                const std::vector<FortranProcedure>& all) {
  const std::string& symbol = scope.symbols.at(name);
  if (mentions(symbol, "DUMMY(IN)") || mentions(symbol, " VALUE")) return false;
  if (mentions(symbol, "DUMMY(")) return true;
  const std::string full = scope.name + ":" + name;
  for (const FortranProcedure& user : all) {
    std::istringstream lines(user.scope->code);
    for (std::string line; std::getline(lines, line);) {
      const auto is_called = [&](const FortranProcedure& other) { return other.is_called_in(line); };
      if (mentions(line, "ASSIGN " + full + " ") || mentions(line, "DO " + full + "=") ||
          (mentions(line, full + ")") && (mentions(line, "CALL ") || std::ranges::any_of(all, is_called))))
        return true;
    }
  }
  return false;
}

/// How a value is stored, and how C++ passes it.
struct FortranType {
  Scalar stored, passed;
};

FortranType fortran_type(const std::string& name, const std::string& symbol) {
  static const std::map<std::string, Scalar> scalars{
      {"INTEGER 1", Scalar::i8},      {"INTEGER 2", Scalar::i16}, {"INTEGER 4", Scalar::i32},
      {"INTEGER 8", Scalar::i64},     {"REAL 4", Scalar::f32},    {"REAL 8", Scalar::f64},
      {"LOGICAL 1", Scalar::boolean}, {"LOGICAL 4", Scalar::i32}};
  const std::string type = text_after(symbol, "type spec : (", " )");
  const std::string spelled = type + " " + text_after(symbol, "type spec : (" + type + " ", " )");
  if (!scalars.contains(spelled))
    throw Refusal(0, fmt::format("the Tester cannot make values for {}, whose type is {}", name, spelled));
  for (const char* word :
       {"AS_ASSUMED_SHAPE", "AS_ASSUMED_RANK", "AS_DEFERRED", " POINTER", " ALLOCATABLE", " OPTIONAL"}) {
    if (mentions(symbol, word))
      throw Refusal(0, name + " must be a plain scalar, or an array of explicit shape or assumed size");
  }
  return {scalars.at(spelled), type == "LOGICAL" ? Scalar::boolean : scalars.at(spelled)};
}

void run_gfortran(const std::filesystem::path& folder, const std::string& file, std::int64_t memory_bytes) {
  const auto compiler = find_program("gfortran");
  if (!compiler) throw Error("gfortran was not found, and it builds the oracle for Fortran");
  // The shell only sends the long dump to a file. Inlined, MATMUL's accesses are traced too.
  Command command{
      .arguments = {"/bin/sh", "-c", R"(exec "$@" >dump.txt)", "sh", compiler->string(), "-c", file, "-o",
                    "fortran.o", "-fPIC", "-fdump-fortran-original", "-frecursive", "-ffree-line-length-none",
                    "-ffrontend-optimize", "-finline-matmul-limit=1000000", "-fmax-errors=5"},
      .folder = folder,
      .environment = {"LC_ALL=C"},
      .seconds = testbed::BuildLimits{}.seconds,
      .memory_bytes = memory_bytes};
  for (const std::string& flag : testbed::function::Oracle::instrument_flags())
    command.arguments.push_back(flag);
  Process process(std::move(command));
  try {
    if (process.finish() != 0) throw Refusal(0, "it does not compile:\n" + process.output());
  } catch (const ProcessFailure& failure) {
    throw Refusal(0, std::string("gfortran ") + failure.what());
  }
}

}  // namespace

Fortran::Fortran(const std::string& text, const std::filesystem::path& file, const std::string& procedure,
                 std::int64_t memory_bytes) {
  const std::string copy = "source" + file.extension().string();
  write_atomically(folder_.path() / copy, text);
  run_gfortran(folder_.path(), copy, memory_bytes);
  const std::vector<FortranScope> scopes = scopes_in(read_file(folder_.path() / "dump.txt"));
  const std::vector<FortranProcedure> all = procedures_in(scopes);
  const FortranProcedure chosen = chosen_among(all, lower_case(procedure));
  function_ = {.source = "",
               .is_c = false,
               .name = chosen.scope->name,
               .callee = "perceptile_glue",
               .parameters = {},
               .returns = mentions(chosen.symbol, " FUNCTION")};

  std::string declared, parameters, copies, types, values;
  std::istringstream names(text_after(chosen.symbol, "Formal arglist: ", "\n"));
  for (std::string name; names >> name;) {
    if (!chosen.scope->symbols.contains(name)) throw Refusal(0, "it has an alternate return");
    const std::string& symbol = chosen.scope->symbols.at(name);
    const auto [stored, passed] = fortran_type(name, symbol);
    const bool is_array = mentions(symbol, " DIMENSION") || may_be_set(name, *chosen.scope, all);
    if (is_array && stored != passed)
      throw Refusal(0, name + " must be LOGICAL(1), or a scalar with INTENT(IN)");
    const bool by_value = mentions(symbol, " VALUE");
    const std::string separator = declared.empty() ? "" : ", ";
    const std::string type = fmt::format("{}{}", name_of(passed), is_array ? "*" : "");
    const std::size_t i = function_.parameters.size();
    function_.parameters.push_back(
        {.name = name, .is_array = is_array, .bytes = size_of(passed), .members = {{0, passed}}});
    declared += fmt::format("{}{}{} {}", separator, is_array && mentions(symbol, "DUMMY(IN)") ? "const " : "",
                            type, name);
    parameters += fmt::format("{}{} given{}", separator, type, i);
    copies += fmt::format("{}{} stored{} = given{};\n", name_of(stored), is_array ? "*" : "", i, i);
    types += fmt::format("{}{}{}", separator, name_of(stored), by_value ? "" : "*");
    values += fmt::format("{}{}stored{}", separator, is_array || by_value ? "" : "&", i);
  }
  std::string_view stored_result = "void";
  std::string_view result = "void";
  if (function_.returns) {
    if (mentions(chosen.symbol, " DIMENSION"))
      throw Refusal(0, "the Tester cannot compare a result that is an array");
    const auto [stored, passed] = fortran_type("its result", chosen.symbol);
    function_.parameters.push_back(
        {.name = "result", .is_array = true, .bytes = size_of(passed), .members = {{0, passed}}});
    stored_result = name_of(stored);
    result = name_of(passed);
  }
  if (std::ranges::none_of(function_.parameters, &testbed::function::Parameter::is_array))
    throw Refusal(0, "it has no effect: it sets no argument and returns nothing");
  declaration_ = fmt::format("{} {}({})", result, function_.name, declared);
  function_.source =
      fmt::format("{} procedure({}) asm(\"{}\");\n{} perceptile_glue({}) {{\n{}return procedure({});\n}}\n",
                  stored_result, types, chosen.linker_name(), result, parameters, copies, values);
}

}  // namespace perceptile::translate
