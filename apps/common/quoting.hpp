// Users' text, made to stay text where another program will read it.
#pragma once

#include <string>
#include <string_view>

namespace perceptile::app {

/// One word for bash, in printable UTF-8.
std::string shell_word(std::string_view text);

/// One CSV cell. Text that a spreadsheet would run as a formula gets an apostrophe in front; a number does
/// not.
std::string csv_cell(std::string_view text);

}  // namespace perceptile::app
