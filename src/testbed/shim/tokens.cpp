#include "shim/tokens.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

namespace perceptile::shim {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool in_word(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return std::isalnum(byte) != 0 || c == '_' || c == '$' || byte >= 0x80;
}

std::size_t quoted_length(std::string_view text) {
  std::size_t end = 1;
  while (end < text.size() && text[end] != text[0] && text[end] != '\n') end += text[end] == '\\' ? 2 : 1;
  return std::min(end + 1, text.size());
}

bool starts_number(std::string_view text) {
  return !text.empty() && (is_digit(text[0]) || (text[0] == '.' && text.size() > 1 && is_digit(text[1])));
}

/// As the preprocessor reads a number, such as 1'000 or 1.5e-3F.
std::size_t number_length(std::string_view text) {
  std::size_t end = 1;
  const auto is_sign = [&] {
    return (text[end] == '+' || text[end] == '-') &&
           std::string_view("eEpP").find(text[end - 1]) != std::string_view::npos;
  };
  while (end < text.size() && (in_word(text[end]) || text[end] == '.' || text[end] == '\'' || is_sign()))
    ++end;
  return end;
}

std::size_t token_length(std::string_view text) {
  if (starts_number(text)) return number_length(text);
  if (text[0] == '"' || text[0] == '\'') return quoted_length(text);
  if (!in_word(text[0])) return text.starts_with("::") || text.starts_with("->") ? 2 : 1;
  std::size_t end = 1;
  while (end < text.size() && in_word(text[end])) ++end;
  if (!text.substr(end - 1).starts_with("R\"")) return end;
  std::string closing(text.substr(end, text.find('(', end) - end));
  closing[0] = ')';
  closing += '"';
  const std::size_t found = text.find(closing, end);
  return found == std::string_view::npos ? text.size() : found + closing.size();
}

/// What a line such as `# 12 "file" 1 3` says of the lines after it.
struct Position {
  std::string_view file;
  int line = 1;
  bool system = false;

  static Position from_marker(std::string_view marker) {
    Position position;
    std::from_chars(marker.data() + 2, marker.data() + marker.size(), position.line);
    const std::size_t open = marker.find('"');
    const std::size_t close = marker.rfind('"');
    position.file = marker.substr(open + 1, close - open - 1);
    position.system = marker.find('3', close) != std::string_view::npos;
    return position;
  }
};

}  // namespace

bool Token::is_word() const { return !text.empty() && in_word(text[0]) && !is_digit(text[0]); }

bool Token::is_number() const { return starts_number(text); }

bool Token::is_any(std::initializer_list<std::string_view> texts) const {
  return std::ranges::find(texts, text) != texts.end();
}

Tokens::Tokens(std::string_view source) : source_(source) {
  Position here;
  Position last_of_user;
  while (!source.empty()) {
    std::size_t length = 1;
    if (source[0] == '\n') {
      ++here.line;
    } else if (source[0] == '#' || here.system) {
      const std::string_view line = source.substr(0, source.find('\n'));
      length = line.size();
      if (line.starts_with("# ")) {
        if (!here.system) last_of_user = here;
        here = Position::from_marker(line);
        --here.line;  // the marker's own end of line is still to come
      } else if (line.starts_with("#pragma perceptile_shim_lacks") && lacking_header_.text.empty()) {
        lacking_header_ = {here.file.substr(here.file.rfind('/') + 1), last_of_user.file, last_of_user.line};
      }
    } else if (std::isspace(static_cast<unsigned char>(source[0])) == 0) {
      length = token_length(source);
      tokens_.push_back({source.substr(0, length), here.file, here.line});
      here.line += static_cast<int>(std::ranges::count(tokens_.back().text, '\n'));
    }
    source.remove_prefix(length);
  }
}

int Tokens::partner(int index) {
  constexpr std::string_view brackets = "()[]{}";
  const std::string_view bracket = (*this)[index].text;
  const std::size_t kind = bracket.size() == 1 ? brackets.find(bracket) : std::string_view::npos;
  if (kind == std::string_view::npos) return index;
  const std::string_view other = brackets.substr(kind ^ 1U, 1);
  for (int depth = 0; index >= 0 && index < size(); index += kind % 2 == 0 ? 1 : -1) {
    if (tokens_[index] == bracket) ++depth;
    if (tokens_[index] == other && --depth == 0) break;
  }
  return index;
}

int Tokens::next(int index) { return std::max(index, partner(index)) + 1; }

int Tokens::find(int index, std::initializer_list<std::string_view> texts) {
  while (index < size() && !(*this)[index].is_any(texts)) index = next(index);
  return index;
}

void Tokens::erase(int first, int last) {
  for (int i = first; i <= last; ++i) (*this)[i].erased = true;
}

std::string Tokens::spelling(int first, int last) {
  std::string text;
  for (int i = first; i <= last; ++i) {
    if (i > first && (*this)[i - 1].text.end() != (*this)[i].text.begin()) text += ' ';
    text += (*this)[i].text;
  }
  return text;
}

std::string Tokens::edited() const {
  std::string text;
  const char* copied = source_.data();
  for (const Token& token : tokens_) {
    text.append(copied, token.text.begin());
    text.append(token.before).append(token.erased ? " " : token.text).append(token.after);
    copied = token.text.end();
  }
  return text.append(copied, source_.end());
}

}  // namespace perceptile::shim
