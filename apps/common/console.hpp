// What a program tells its caller: the result on standard output, and all else on standard error.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "util/display.hpp"
#include "util/stopwatch.hpp"

namespace perceptile::app {

/// Plus the signal's number, as a shell reports it.
inline constexpr int exit_stopped = 128;

using perceptile::duration;
using perceptile::printable;

/// `printable` for each line.
std::string printable_lines(std::string_view text, std::string_view indent = {});

/// As in "31 of 1000 (3.10%)".
std::string share_of(std::int64_t part, std::int64_t whole);
std::string fixed(double value, int decimals);

void print_result(std::string_view text);

bool on_terminal();
void say(std::string_view line);
/// Says "note: " and the text.
void note(const std::string& text);

/// A bar that is redrawn in place on a terminal, and an occasional plain line in a log.
class StatusLine {
 public:
  StatusLine() = default;
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;
  ~StatusLine() { clear(); }

  /// Whether it is time to `show` again.
  [[nodiscard]] bool due() const;
  void show(double share_done, std::string_view text);
  /// Prints a lasting line in the bar's place.
  void say(std::string_view line);

 private:
  void clear();

  bool terminal_ = on_terminal();
  bool drawn_ = false;
  Stopwatch since_output_;
};

}  // namespace perceptile::app
