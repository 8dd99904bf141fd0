#include "shim/declarations.hpp"

#include <algorithm>
#include <map>

namespace perceptile::shim {
namespace {

/// The token after the `<...>` that opens at `at`.
int past_angles(Tokens& tokens, int at) {
  for (int depth = 0; at < tokens.size() && tokens[at] != ";"; at = tokens.next(at)) {
    if (tokens[at] == "<") ++depth;
    if (tokens[at] == ">" && --depth == 0) return at + 1;
  }
  return at;
}

bool takes_parentheses(const Token& token) {
  return token.is_any({"__attribute__", "alignas", "__launch_bounds__", "__cluster_dims__", "decltype",
                       "__typeof__", "requires", "__asm__"});
}

/// Reads on from a function's parameters, to the end of its body or its semicolon.
void finish_function(Tokens& tokens, int open, Declaration& declaration) {
  const int end = tokens.find(open, {"{", ";"});
  declaration.last = tokens.partner(end);
  if (tokens[end] == "{") declaration.parameters = open;
}

Declaration read_declaration(Tokens& tokens, int first) {
  Declaration declaration{first, first, first};
  int at = first;
  while (tokens[at] == "template" && tokens[at + 1] == "<") at = past_angles(tokens, at + 1);
  declaration.after_template = at;
  bool is_enumeration = false;
  int name = -1;
  while (at < tokens.size() && tokens[at] != ";") {
    const Token& token = tokens[at];
    if (token == "operator") {
      finish_function(tokens, tokens.find(at, {"(", ";"}), declaration);
      declaration.parameters = -1;
      return declaration;
    }
    if (takes_parentheses(token)) {
      at = tokens.next(at + 1);
      continue;
    }
    if (token == "(" && tokens[at + 1].is_any({"*", "&"})) {  // a pointer to a function
      declaration.names.push_back(tokens[at + 2].text);
      name = -1;
    } else if (token == "(" && name >= 0 && declaration.names.empty()) {
      // A member is needed with its class.
      declaration.names = {tokens[tokens[name - 1] == "::" ? name - 2 : name].text};
      finish_function(tokens, at, declaration);
      if (tokens[name - 1] == "::") declaration.parameters = -1;
      return declaration;
    } else if (token.is_word()) {
      is_enumeration = is_enumeration || token == "enum";
      name = token == "final" ? name : at;
    } else if (token.is_any({"=", ",", "[", "{", ":"}) && name >= 0) {
      declaration.names.push_back(tokens[name].text);
    }
    for (int i = at, end = tokens.partner(at); is_enumeration && token == "{" && i < end; ++i) {
      if (tokens[i].is_word()) declaration.names.push_back(tokens[i].text);
    }
    at = token == "<"   ? past_angles(tokens, at)
         : token == "=" ? tokens.find(at, {",", ";"})
                        : tokens.next(at);
  }
  if (name >= 0 && tokens[first + 1] != "namespace") declaration.names.push_back(tokens[name].text);
  declaration.last = std::min(at, tokens.size() - 1);
  return declaration;
}

void read_scope(Tokens& tokens, int at, int end, const std::string& scope, std::vector<Declaration>& found) {
  while (at < end) {
    const int keyword = tokens[at] == "inline" ? at + 1 : at;
    const int open = tokens[keyword] == "namespace" ? tokens.find(keyword, {"{", ";"}) : at + 2;
    if (tokens[open] == "{" && (tokens[keyword] == "namespace" ||
                                (tokens[at] == "extern" && tokens[at + 1].text.starts_with('"')))) {
      const bool is_named = tokens[keyword] == "namespace" && open > keyword + 1;
      read_scope(tokens, open + 1, tokens.partner(open),
                 is_named ? scope + tokens.spelling(keyword + 1, open - 1) + "::" : scope, found);
      at = tokens.next(open);
      continue;
    }
    Declaration declaration = read_declaration(tokens, at);
    declaration.scope = scope;
    at = std::max(at, declaration.last) + 1;
    // What follows a constructor's initialiser in braces is the rest of that constructor.
    if (tokens[declaration.first].is_any({"{", ","}) && !found.empty()) {
      at = tokens.next(tokens.find(declaration.first, {"{"}));
      found.back().last = at - 1;
    } else {
      found.push_back(std::move(declaration));
    }
  }
}

/// The parameters and variables of a function, which hide a function of the same name.
std::set<std::string_view> locals_of(Tokens& tokens, const Declaration& function) {
  std::set<std::string_view> locals;
  for (int at = function.parameters + 1; function.parameters >= 0 && at < function.last; ++at) {
    const bool follows_type =
        tokens[at - 1] == "*" ||
        (tokens[at - 1].is_word() && !tokens[at - 1].is_any({"return", "else", "const", "struct"}));
    if (follows_type && tokens[at + 1].is_any({"=", ";", ",", ")", "[", "{"})) locals.insert(tokens[at].text);
  }
  return locals;
}

}  // namespace

std::vector<Declaration> declarations_in(Tokens& tokens) {
  std::vector<Declaration> found;
  read_scope(tokens, 0, tokens.size(), "", found);
  return found;
}

std::vector<const Declaration*> needed_for(std::string_view expression, Tokens& tokens,
                                           const std::vector<Declaration>& declarations) {
  std::vector<const Declaration*> needed;
  std::multimap<std::string_view, const Declaration*> by_name;
  for (const Declaration& declaration : declarations) {
    if (declaration.names.empty()) needed.push_back(&declaration);
    for (const std::string_view name : declaration.names) by_name.emplace(name, &declaration);
  }
  const auto use = [&](Tokens& text, int at, bool may_be_function) {
    // A namespace before a name rules out that name in any other.
    const std::string scope = text[at - 1] == "::" ? std::string(text[at - 2].text) + "::" : "";
    const auto is_in_scope = [&](const auto& entry) { return entry.second->scope.ends_with(scope); };
    const auto [first, end] = by_name.equal_range(text[at].text);
    const bool is_qualified = std::any_of(first, end, is_in_scope);
    for (auto entry = first; entry != end; ++entry) {
      if (!may_be_function && entry->second->parameters >= 0) continue;
      if ((!is_qualified || is_in_scope(*entry)) && std::ranges::count(needed, entry->second) == 0)
        needed.push_back(entry->second);
    }
  };
  Tokens roots(expression);
  for (int i = 0; i < roots.size(); ++i) use(roots, i, true);
  for (std::size_t next = 0; next < needed.size(); ++next) {
    const Declaration& user = *needed[next];
    const std::set<std::string_view> locals = locals_of(tokens, user);
    for (int i = user.first; i <= user.last; ++i) {
      const bool is_hidden =
          tokens[i - 1].is_any({".", "->"}) || (locals.contains(tokens[i].text) && tokens[i + 1] != "(");
      if (i + 1 != user.parameters) use(tokens, i, !is_hidden);
    }
  }
  return needed;
}

std::string slice(std::string_view preprocessed, std::string_view expression) {
  Tokens tokens(preprocessed);
  const std::vector<Declaration> declarations = declarations_in(tokens);
  const std::vector<const Declaration*> needed = needed_for(expression, tokens, declarations);
  for (const Declaration& declaration : declarations) {
    if (std::ranges::count(needed, &declaration) == 0) tokens.erase(declaration.first, declaration.last);
  }
  return tokens.edited();
}

}  // namespace perceptile::shim
