#include "common/console.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>

#include "perceptile/error.hpp"

namespace perceptile::app {
namespace {

constexpr std::string_view erase_line = "\r\x1b[K";

std::size_t terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

std::string fixed(double value, int decimals) { return fmt::format("{:.{}f}", value, decimals); }

std::string printable_lines(std::string_view text, std::string_view indent) {
  while (text.ends_with('\n')) text.remove_suffix(1);
  std::string lines;
  for (std::size_t end = 0; (end = text.find('\n')) != std::string_view::npos; text.remove_prefix(end + 1))
    lines += fmt::format("{}\n{}", printable(text.substr(0, end)), indent);
  return lines + printable(text);
}

std::string share_of(std::int64_t part, std::int64_t whole) {
  return fmt::format("{} of {} ({}%)", part, whole,
                     fixed(100 * static_cast<double>(part) / static_cast<double>(whole), 2));
}

void print_result(std::string_view text) {
  if (!(std::cout << text << std::flush)) throw Error("cannot write the result to standard output");
}

bool on_terminal() {
  const char* kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

void say(std::string_view line) { std::cerr << printable(line) + '\n'; }

void note(const std::string& text) { say(fmt::format("note: {}", text)); }

bool StatusLine::due() const {
  return terminal_ ? !drawn_ || since_output_.seconds() >= 0.1 : since_output_.seconds() >= 30;
}

void StatusLine::show(double share_done, std::string_view text) {
  const std::string caption = fmt::format("{}%  {}", static_cast<int>(100 * share_done), text);
  if (!terminal_) {
    say(caption);
    return;
  }
  constexpr std::size_t cells = 24;
  std::string bar(cells, '.');
  std::fill_n(bar.begin(), static_cast<std::size_t>(std::clamp(share_done, 0.0, 1.0) * cells), '#');
  // A line that wrapped could not be erased.
  std::cerr << fmt::format("{}{}", erase_line,
                           printable(fmt::format("[{}] {}", bar, caption)).substr(0, terminal_columns() - 1));
  drawn_ = true;
  since_output_ = {};
}

void StatusLine::say(std::string_view line) {
  clear();
  app::say(line);
  since_output_ = {};
}

void StatusLine::clear() {
  if (drawn_) std::cerr << erase_line;
  drawn_ = false;
}

}  // namespace perceptile::app
