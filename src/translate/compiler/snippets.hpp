// The text of the support code, in pieces. A piece may use those before it.
#pragma once

#include <span>
#include <string_view>

namespace perceptile::translate::compiler {

struct Snippet {
  std::string_view name;  ///< a file that has this word gets the text
  std::string_view text;
};

struct Snippets {
  std::span<const Snippet> on_device, on_host;
};

Snippets basic_snippets();
Snippets team_snippets();
Snippets tile_snippets();
Snippets scan_snippets();

}  // namespace perceptile::translate::compiler
