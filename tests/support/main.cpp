#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
#else
#define CATCH_CONFIG_RUNNER
#endif

#include <cstdlib>
#include <iostream>

#include "support/catch.hpp"

void perceptile::test::skip(const std::string& reason) {
  std::cout << "skipped: " << reason << '\n' << std::flush;
  std::_Exit(77);
}

int main(int argc, char** argv) { return Catch::Session().run(argc, argv) == 0 ? 0 : 1; }
