#include "testbed/function/entry.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <set>

#include "shim/tokens.hpp"
#include "testbed/build/builder.hpp"

namespace perceptile::testbed::function {
namespace {

/// The text without comments and directives, which is all the preprocessing that finding definitions needs.
std::string code_of(std::string_view text) {
  std::string code;
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view rest = text.substr(at);
    std::size_t length = 1;
    if (rest[0] == '"' || rest.starts_with("'\"'")) {
      while (length < rest.size() && rest[length] != rest[0] && rest[length] != '\n')
        length += rest[length] == '\\' ? 2 : 1;
      ++length;
    } else if (rest.starts_with("/*")) {
      length = std::min(rest.find("*/", 2), rest.size()) + 2;
    } else if (rest.starts_with("//") || rest[0] == '#') {
      while (length < rest.size() && (rest[length] != '\n' || rest[length - 1] == '\\')) ++length;
    }
    code += length == 1 && rest[0] != '#' ? rest[0] : ' ';
    at += length;
  }
  return code;
}

struct Definition {
  std::string name;
  std::size_t parameters = 0;
  bool is_kernel = false, on_host = true, takes_stream = false;
  std::set<std::string_view> words{};  ///< of its body
};

Definition read_definition(shim::Tokens& tokens, int start, int open, int body) {
  Definition found{std::string(tokens[open - 1].text)};
  const int close = tokens.partner(open);
  bool says_host = false;
  for (int i = start; i < open; ++i) {
    says_host = says_host || tokens[i] == "__host__";
    found.is_kernel = found.is_kernel || tokens[i] == "__global__";
    found.on_host = found.on_host && tokens[i] != "__global__" && (says_host || tokens[i] != "__device__");
  }
  found.parameters = close > open + 1 ? 1 : 0;
  for (int i = open + 1; i < close; i = std::max(i, tokens.partner(i)) + 1) {
    if (tokens[i] == ",") ++found.parameters;
    found.takes_stream = found.takes_stream || tokens[i] == "cudaStream_t";
  }
  for (int i = body, end = tokens.partner(body); i < end; ++i) found.words.insert(tokens[i].text);
  return found;
}

/// Named namespaces and classes are skipped.
std::vector<Definition> definitions_in(shim::Tokens& tokens) {
  std::vector<Definition> found;
  for (int i = 0, start = 0; i < tokens.size(); ++i) {
    if (tokens[i] == "{" && tokens[i - 1] != "namespace" && tokens[i - 1] != "extern") {
      const int close = tokens[i - 1] == "noexcept" ? i - 2 : i - 1;
      if (tokens[close] == ")") found.push_back(read_definition(tokens, start, tokens.partner(close), i));
      i = tokens.partner(i);
    }
    if (tokens[i] == ";" || tokens[i] == "}") start = i + 1;
  }
  return found;
}

}  // namespace

std::string Entry::harness(const Function& function, bool must_match_types) const {
  std::string kinds;
  for (const Parameter& parameter : function.parameters)
    kinds += fmt::format("{}, ", parameter.is_array            ? 0
                                 : is_real(parameter.scalar()) ? -parameter.bytes
                                                               : parameter.bytes);
  return fmt::format(
      "\n#line 1 \"harness\"\n#ifdef PERCEPTILE_HOST_SHIM\n#include "
      "<perceptile_shim/hosted.h>\n#endif\n#define PERCEPTILE_ENTRY ::{}\n#define PERCEPTILE_RESULT "
      "{}{}\n#include \"harness/candidate.inc\"\n",
      name, returns_result ? std::ssize(function.parameters) - 1 : -1,
      must_match_types ? "\n#define PERCEPTILE_KINDS " + kinds : "");
}

bool has_host_function(const std::string& text) {
  const std::string code = code_of(text);
  shim::Tokens tokens(code);
  return std::ranges::any_of(definitions_in(tokens), [](const Definition& definition) {
    return definition.on_host && definition.name != "main";
  });
}

Entry find_entry(const std::string& text, const Function& function) {
  const std::string code = code_of(text);
  shim::Tokens tokens(code);
  const std::vector<Definition> defined = definitions_in(tokens);
  const std::size_t count = function.parameters.size();
  const auto fits = [&](const Definition& definition) {
    return definition.on_host && definition.name != "main" &&
           (definition.takes_stream
                ? definition.parameters == count + 1
                : definition.parameters == count || (function.returns && definition.parameters + 1 == count));
  };
  // The launcher is NAME_launch, or else the last that fits, since a helper comes before what calls it.
  const Definition* chosen = nullptr;
  for (const Definition& definition : defined) {
    if (fits(definition) && (chosen == nullptr || chosen->name != function.name + "_launch"))
      chosen = &definition;
  }
  const bool has_kernel = std::ranges::any_of(defined, &Definition::is_kernel);
  if (chosen == nullptr) {
    std::string names;
    for (const Parameter& parameter : function.parameters) names += parameter.name + ", ";
    const std::string advice = fmt::format(
        "Define cudaError_t {}_launch({}cudaStream_t stream) on device pointers, or a wrapper of any name "
        "that takes host pointers and copies",
        function.name, names);
    if (has_kernel && !has_host_function(text))
      throw Unsupported("it has a kernel, but nothing that launches it. " + advice);
    throw BuildFailure("no host function has the function's parameters. " + advice);
  }
  const bool allocates = std::ranges::any_of(defined, [](const Definition& definition) {
    return definition.name != "main" &&
           (definition.words.contains("cudaMalloc") || definition.words.contains("cudaMallocManaged"));
  });
  const bool copies = !chosen->takes_stream && (allocates || code.find("device_vector") != std::string::npos);
  return {.name = chosen->name,
          .on_device = chosen->takes_stream || (has_kernel && !copies),
          .copies = copies,
          .takes_stream = chosen->takes_stream,
          .returns_result = chosen->parameters < count};
}

}  // namespace perceptile::testbed::function
