#include "shim/coverage.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <optional>
#include <set>

namespace perceptile::shim {
namespace {

class Prober {
 public:
  explicit Prober(Tokens& tokens) : tokens_(tokens) {}

  std::vector<Probe> run() && {
    for (int at = 0; at < tokens_.size(); ++at) visit(at);
    return std::move(probes_);
  }

 private:
  void visit(int at) {
    const Token& token = tokens_[at];
    if (token.is_any({"if", "for", "while"})) {
      const int open = tokens_[at + 1] == "constexpr" ? at + 2 : at + 1;
      if (tokens_[open] != "(") return;
      const int close = tokens_.partner(open);
      guard(close);
      if (token == "if") after_exit(close + 1);
    }
    if (token == "else" && tokens_[at + 1] != "if") guard(at);
    if (token.is_any({"case", "default"}) && tokens_[at - 1].is_any({"{", "}", ";", ":"})) {
      const int colon = tokens_.find(at, {":", ";"});
      if (tokens_[colon] == ":") follow(colon);
    }
    if (token == "__global__") {
      const int body = tokens_.find(at, {"{", ";"});
      if (tokens_[body] == "{") tokens_[body].after += for_each_instance(Probe::Kind::kernel, body);
    }
    if (token.launch_end > 0) {
      Token& open = tokens_[at];
      open.after.insert(0, "([]" + for_each_instance(Probe::Kind::launch, at) + "(), ");
      tokens_[token.launch_end].after += ")";
    }
  }

  std::string probe(Probe::Kind kind, int at, const std::string& instance = "") {
    probes_.push_back({kind, std::string(tokens_[at].file), tokens_[at].line});
    return "::perceptile::shim::reach<" + std::to_string(probes_.size() - 1) + instance + ">()";
  }

  std::string for_each_instance(Probe::Kind kind, int at) {
    return "{ struct Here; " + probe(kind, at, ", Here") + "; }";
  }

  /// For the statement after `at`, which may have no braces. The added `if` has an `else`, and so takes no
  /// other.
  void guard(int at) {
    const int first = tokens_[at + 1] == "{" ? at + 2 : at + 1;
    if (!tokens_[first].is_any({";", "}"}))
      tokens_[at].after += " if (" + probe(Probe::Kind::branch, first) + ") {} else ";
  }

  /// For the statement after `at`, if that is one of a block.
  void follow(int at) {
    if (!tokens_[at + 1].is_any({"else", "while", "}", "case", "default", ""}))
      tokens_[at].after += " " + probe(Probe::Kind::branch, at + 1) + "; ";
  }

  void after_exit(int statement) {
    const std::initializer_list<std::string_view> exits{"return", "continue", "break"};
    if (tokens_[statement].is_any(exits)) return follow(tokens_.find(statement, {";"}));
    const int end = tokens_.partner(statement);
    if (tokens_[statement] == "{" && tokens_.find(statement + 1, {"return", "continue", "break", "}"}) < end)
      follow(end);
  }

  Tokens& tokens_;
  std::vector<Probe> probes_;
};

std::optional<double> number_at(Tokens& tokens, int at) {
  if (!tokens[at].is_number()) return {};
  std::string text(tokens[at].text);
  std::erase(text, '\'');
  return std::strtod(text.c_str(), nullptr);
}

}  // namespace

std::vector<Probe> insert_probes(Tokens& tokens) { return Prober(tokens).run(); }

std::vector<double> constants_in(Tokens& tokens) {
  std::set<double> found;
  for (int at = 0; at < tokens.size(); ++at) {
    const std::optional<double> number = number_at(tokens, at);
    if (!number) continue;
    found.insert(*number);
    const int next = tokens[at + 1].is_any({"}", ")"}) ? at + 2 : at + 1;
    if (const auto factor = number_at(tokens, next + 1); factor && tokens[next] == "*")
      found.insert(*number * *factor);
    if (const auto bits = number_at(tokens, next + 2); bits && tokens[next] == "<" && tokens[next + 1] == "<")
      found.insert(*number * std::exp2(*bits));
  }
  return {found.begin(), found.end()};
}

}  // namespace perceptile::shim
