// usage: test-compile FILE...
//
// Prints each file's translation or refusal, with a form feed after it. Without the Tester that is quick
// enough for the whole corpus.
#include <cstdio>
#include <span>

#include "translate/compiler/compiler.hpp"
#include "util/files.hpp"

int main(int argc, char** argv) try {
  using namespace perceptile::translate;
  for (const char* file : std::span(argv, argc).subspan(1)) {
    try {
      std::printf("%s\f", translate(Source(perceptile::read_file(file), {file})).text().c_str());
    } catch (const Refusal& refusal) {
      std::printf("refused: %s\f", refusal.what());
    }
  }
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
