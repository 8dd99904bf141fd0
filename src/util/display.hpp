// Text for people to read, and users' text made safe for the program that will show it.
#pragma once

#include <string>
#include <string_view>

namespace perceptile {

/// `text` with control characters and broken UTF-8 spelled as \xNN, so that a file's name or content cannot
/// command the terminal or forge a line of the log.
std::string printable(std::string_view text);

/// One word for bash, in printable UTF-8.
std::string shell_word(std::string_view text);

/// One CSV cell. Text that a spreadsheet would run as a formula gets an apostrophe in front; a number does
/// not.
std::string csv_cell(std::string_view text);

/// As in "0.42 s", "12.3 s", "4 min 05 s" and "2 h 07 min".
std::string duration(double seconds);

}  // namespace perceptile
