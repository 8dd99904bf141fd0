// What a scripted server would take too long to show. tests/translate has the rest of the chat client.
#include "sys/chat.hpp"

#include "support/catch.hpp"

namespace perceptile::testbed {
namespace {

TEST_CASE("the usual time-out outlasts a server that loads for five minutes and writes a token a second") {
  Endpoint endpoint;
  endpoint.max_tokens = GENERATE(Endpoint().max_tokens, 32'000);
  CHECK(endpoint.timeout() > 300 + endpoint.max_tokens);
  endpoint.seconds = 5;
  CHECK(endpoint.timeout() == 5);
}

}  // namespace
}  // namespace perceptile::testbed
