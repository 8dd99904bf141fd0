// The few parts of CUDA that no macro can turn into C++. include/perceptile_shim/launch.h has what they
// become.
#include <algorithm>
#include <set>

#include "shim/coverage.hpp"

namespace perceptile::shim {
namespace {

bool is_name(const Token& token) {
  return token.is_word() && !token.is_any({"if", "else", "for", "while", "do", "return", "constexpr"});
}

class Rewriter {
 public:
  explicit Rewriter(std::string_view source) : tokens_(source) {}

  Rewritten run(Build build) && {
    const Token& header = tokens_.lacking_header();
    const std::string lacking = header.text.empty() ? ""
                                : header == "mma.h" ? header.place() + ": uses tensor cores (mma.h)"
                                                    : header.place() + ": uses " + std::string(header.text) +
                                                          ", a CUDA header that the host shim lacks";
    for (int i = 0; i < tokens_.size(); ++i) visit(i);
    std::vector<Probe> probes = build == Build::plain ? insert_probes(tokens_) : std::vector<Probe>{};
    return {tokens_.edited(), unsupported_, lacking, std::move(probes), constants_in(tokens_)};
  }

 private:
  void visit(int at) {
    Token& token = tokens_[at];
    if (token == "__global__") kernel(at);
    if (token == "__launch_bounds__") launch_bounds(at);
    if (token == "__shared__") shared(at);
    if (token == "__device__") device_variable(at);
    if (token == "void" && tokens_[at + 1] == "*") cast_of_kernel(at);
    if (is_triple(at, "<") && tokens_[at - 1] != "operator") launch(at);
    if (token.is_any({"asm", "__asm", "__asm__"})) assembly(at);
    // As a macro, it would break the attribute of that name in the standard library.
    if (token == "__noinline__" && !tokens_[at - 1].is_any({"(", ","})) token.erased = true;
    if (token.is_any({"cudaLaunchCooperativeKernel", "cudaLaunchAttributeCooperative", "this_cluster",
                      "__cluster_dims__"})) {
      refuse(token, std::string(token.text) + ", for which blocks must run at the same time");
    }
  }

  void refuse(const Token& token, const std::string& what) {
    if (unsupported_.empty()) unsupported_ = token.place() + ": uses " + what;
  }

  bool is_triple(int at, std::string_view text) {
    return tokens_[at] == text && tokens_[at + 1] == text && tokens_[at + 2] == text;
  }

  void kernel(int at) {
    tokens_[at].erased = true;
    const int body = tokens_.find(at, {"{", ";"});
    for (int i = at; i < body; i = tokens_.next(i)) {
      if (tokens_[i + 1] == "(" && is_name(tokens_[i])) kernels_.insert(tokens_[i].text);
    }
    if (tokens_[body] != "{") return;
    tokens_[body].after.insert(0, "::perceptile::shim::enter_kernel(__func__);");
    tokens_[tokens_.partner(body)].before += "::perceptile::shim::reach_end();";
  }

  void launch_bounds(int at) {
    const int close = tokens_.partner(at + 1);
    tokens_.erase(at, close);
    Token& body = tokens_[tokens_.find(close + 1, {"{", ";"})];
    if (body == "{")
      body.after += "::perceptile::shim::launch_bounds" + tokens_.spelling(at + 1, close) + ";";
  }

  int start_of_statement(int at) {
    while (at > 0 && !tokens_[at - 1].is_any({";", "{", "}", ":"})) --at;
    return at;
  }

  /// `__device__ T a;` becomes `T a_shim_variable; static auto& a = ...;`, since AddressSanitizer leaves out
  /// an access to a variable by its name.
  void device_variable(int at) {
    tokens_[at].erased = true;
    if (tokens_[at - 1] == "]") return;  // a lambda
    std::vector<int> names{-1};
    bool is_value = false;
    int angles = 0;
    int end = start_of_statement(at);
    for (; end < tokens_.size() && tokens_[end] != ";"; end = tokens_.next(end)) {
      const Token& token = tokens_[end];
      if (token.is_any({"alignas", "__attribute__"})) {
        ++end;
      } else if (!is_value &&
                 (token.is_any({"(", "operator", "template", "extern", "const", "constexpr", "__shared__"}) ||
                  (token == "{" && tokens_[end - 2].is_any({"struct", "class", "enum"})))) {
        return;
      } else if (token.is_any({"<", ">"})) {
        angles += token == "<" ? 1 : -1;
      } else if (angles == 0 && token.is_any({"=", ","})) {
        is_value = token == "=";
        if (!is_value) names.push_back(-1);
      } else if (angles == 0 && !is_value && token.is_word()) {
        names.back() = end;
      }
    }
    for (const int place : names) {
      const std::string name(tokens_[place].text);
      tokens_[place].after += "_shim_variable";
      tokens_[end].after +=
          " static auto& " + name + " = ::perceptile::shim::unseen(" + name + "_shim_variable);";
    }
  }

  /// `__shared__ T a[4];` becomes `typedef T a_type[4]; static auto& a = ...;`. Being static, the reference
  /// needs no capture in a lambda, like the variable it stands for.
  void shared(int at) {
    const int first = start_of_statement(at);
    const int end = tokens_.find(at, {";"});
    bool dynamic = false;
    int angles = 0;
    int name = -1;
    for (int i = first; i <= end; i = tokens_.next(i)) {
      const Token& token = tokens_[i];
      if (token.is_any({"alignas", "__attribute__"})) {  // the runtime aligns every variable generously
        tokens_.erase(i, tokens_.partner(i + 1));
      } else if (token.is_any({"static", "extern", "__shared__"})) {
        dynamic = dynamic || token == "extern";
        tokens_.erase(i, i);
      } else if (token.is_any({"<", ">"})) {
        angles += token == "<" ? 1 : -1;
      } else if (angles == 0 && token.is_word()) {
        name = i;
      } else if (angles == 0 && token.is_any({",", ";"})) {
        if (tokens_[name].is_any({"union", "struct"})) refuse(token, "a __shared__ union without a name");
        tokens_[end].after += bind_shared(tokens_[name], dynamic);
      }
    }
    tokens_[first].before += "typedef ";
  }

  static std::string bind_shared(Token& declarator, bool dynamic) {
    const std::string name(declarator.text);
    declarator.after += "_shim_type";
    const std::string type = name + declarator.after;
    const std::string reference = " static auto& " + name + " = *(" + type + "*)::perceptile::shim::";
    if (dynamic) return reference + "dynamic_shared();";
    return reference + "place_shared(sizeof(" + type + "), \"" + name + "\"); const bool " + name +
           "_shim_used = ::perceptile::shim::use_shared(&" + name + ");";
  }

  /// The first token of the postfix expression that ends at `at`, such as `a::b<c>` or `table[i]`.
  int start_of_callee(int at) {
    while (at >= 0) {
      if (tokens_[at] == ">") {
        for (int depth = 0; at >= 0; at = std::min(at, tokens_.partner(at)) - 1) {
          if (tokens_[at] == ">") ++depth;
          if (tokens_[at] == "<" && --depth == 0) break;
        }
      } else if (tokens_[at].is_any({")", "]"})) {
        at = tokens_.partner(at);
        if (!is_name(tokens_[at - 1]) && !tokens_[at - 1].is_any({"]", ">"})) break;
      } else {
        if (tokens_[at - 1] == "template") --at;
        if (!tokens_[at - 1].is_any({"::", ".", "->"})) break;
        --at;
        if (tokens_[at] == "::" && !is_name(tokens_[at - 1]) && tokens_[at - 1] != ">") break;
      }
      --at;
    }
    return at;
  }

  void launch(int open) {
    int close = open + 3;
    while (close < tokens_.size() && !(is_triple(close, ">") && tokens_[close + 3] == "("))
      close = tokens_.next(close);
    const int first = start_of_callee(open - 1);
    if (first < 0 || close >= tokens_.size()) return;
    const auto returning = [](const std::string& call) {
      return " -> decltype(" + call + ") { return " + call + "; }, ";
    };
    const std::string callee = tokens_.spelling(first, open - 1);
    tokens_.erase(first, open + 2);
    tokens_.erase(close, close + 2);
    tokens_[open].after += "::perceptile::shim::chevrons([=](auto shim_pick)" +
                           returning("shim_pick(" + callee + ")") + "[=](auto&... shim_arguments)" +
                           returning(callee + "(shim_arguments...)");
    tokens_[close].after += ")";
    tokens_[open].launch_end = close;
  }

  /// cudaLaunchKernel takes a kernel as `void*`, so its parameters are noted before a cast loses them.
  void cast_of_kernel(int at) {
    int first = tokens_[at - 1] == "const" ? at - 2 : at - 1;
    const int last = at + 2;
    if (tokens_[first] == "<" && tokens_[first - 1] == "reinterpret_cast" && tokens_[last] == ">") {
      --first;
    } else if (tokens_[first] != "(" || tokens_[last] != ")") {
      return;
    }
    int operand = last + 1;
    while (tokens_[operand].is_any({"(", "&", "::"}) || tokens_[operand + 1] == "::") ++operand;
    if (!kernels_.contains(tokens_[operand].text) && tokens_[first - 2] != "cudaLaunchKernel") return;
    tokens_.erase(first, last);
    tokens_[last].after += "::perceptile::shim::Enrol{}->*";
  }

  /// An empty statement only steers the GPU's compiler, and its constraints mean nothing to the host's.
  void assembly(int at) {
    const int open = tokens_.find(at, {"("});
    if (tokens_[open + 1] == "\"\"" && tokens_[open + 2].is_any({":", "::", ")"})) {
      tokens_.erase(at, tokens_.partner(open));
    } else {
      refuse(tokens_[at], "inline PTX");
    }
  }

  Tokens tokens_;
  std::set<std::string_view> kernels_;
  std::string unsupported_;
};

}  // namespace

Rewritten rewrite(std::string_view preprocessed, Build build) { return Rewriter(preprocessed).run(build); }

}  // namespace perceptile::shim
