// A language model as the Translator: it answers, is told what is wrong, and answers again.
#pragma once

#include <functional>

#include "sys/chat.hpp"

namespace perceptile::translate {

/// A request, and an answer that was verified.
struct Exchange {
  std::string request, answer;
};

/// The examples as earlier turns, and then the request.
std::vector<ChatMessage> opening(const std::vector<Exchange>& examples, const std::string& request);

struct Draft {
  std::string flaw;  ///< of the last reply; empty if it was accepted
  int repairs = 0;
};

/// Asks until `flaw_of` finds none in a reply's code, or the repairs are used up.
Draft converse(const Endpoint& endpoint, std::vector<ChatMessage> messages, int repairs, std::uint32_t seed,
               const std::function<std::string(const std::string& code)>& flaw_of);

}  // namespace perceptile::translate
