// usage: test-compile [--plain] FILE...
//
// Prints each file's translation or refusal, with a form feed after it. Without the Tester that is quick
// enough for the whole corpus.
#include <cstdio>
#include <span>

#include "translate/compiler/compiler.hpp"
#include "util/files.hpp"

int main(int argc, char** argv) try {
  using namespace perceptile::translate;
  Style style = Style::tuned;
  for (const char* file : std::span(argv, argc).subspan(1)) {
    if (std::string_view(file) == "--plain") {
      style = Style::plain;
      continue;
    }
    try {
      std::printf("%s\f", translate(Source(perceptile::read_file(file), {file}), style).text().c_str());
    } catch (const Refusal& refusal) {
      std::printf("refused: %s\f", refusal.what());
    }
  }
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
