// Preprocessed C++ as tokens that can be edited in place.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace perceptile::shim {

/// Operators are single characters, but for `::` and `->`.
struct Token {
  std::string_view text;
  std::string_view file;
  int line = 0;
  bool erased = false;
  std::string before{};
  std::string after{};
  int launch_end = 0;  ///< on the first token of `<<<`, the index of the first of `>>>`

  bool operator==(std::string_view other) const { return text == other; }
  [[nodiscard]] bool is_word() const;
  [[nodiscard]] bool is_number() const;
  [[nodiscard]] bool is_any(std::initializer_list<std::string_view> texts) const;
  [[nodiscard]] std::string place() const { return std::string(file) + ":" + std::to_string(line); }
};

/// The tokens outside system headers. An index beyond either end gives an empty token, so that a file with
/// broken syntax passes through to the compiler.
class Tokens {
 public:
  explicit Tokens(std::string_view source);

  [[nodiscard]] int size() const { return static_cast<int>(tokens_.size()); }
  Token& operator[](int index) { return index >= 0 && index < size() ? tokens_[index] : outside_; }

  /// The other half of the (), [] or {} at `index`. For any other token, `index`.
  int partner(int index);
  /// The next token at this depth of brackets.
  int next(int index);
  /// The first of `texts` from `index` on, at this depth.
  int find(int index, std::initializer_list<std::string_view> texts);
  /// Ranges include both ends.
  void erase(int first, int last);
  std::string spelling(int first, int last);

  [[nodiscard]] std::string edited() const;
  /// Where the first header that the shim lacks is included; its text is the header's name, or empty.
  [[nodiscard]] const Token& lacking_header() const { return lacking_header_; }

 private:
  std::string_view source_;
  std::vector<Token> tokens_;
  Token outside_;
  Token lacking_header_;
};

}  // namespace perceptile::shim
