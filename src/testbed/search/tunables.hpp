// The constants that a kernel offers to the search, as in `constexpr int rows = 2;  // tune: 1 2 4`.
#pragma once

#include <string>
#include <vector>

namespace perceptile::testbed::search {

struct Tunable {
  std::string name;
  std::vector<std::string> choices;  ///< as declared, and then the present value if that is not among them
  std::size_t chosen = 0;
};

/// A kernel's text, cut at the values.
class Tunables {
 public:
  /// Throws an Error that names the line of a bad declaration.
  explicit Tunables(const std::string& text);

  std::vector<Tunable> list;

  [[nodiscard]] std::string text() const;
  /// As in "threads=128 stages=3".
  [[nodiscard]] std::string settings() const;
  /// Whether the two differ only in their values.
  [[nodiscard]] bool has_same_code(const Tunables& other) const { return pieces_ == other.pieces_; }

 private:
  std::vector<std::string> pieces_;  ///< one before each value, and one after the last
};

}  // namespace perceptile::testbed::search
