// The prompts for a language model, and the loop in which it answers, is told what is wrong, and answers
// again.
#pragma once

#include <functional>

#include "sys/chat.hpp"
#include "testbed/function/function.hpp"
#include "translate/source.hpp"

namespace perceptile::translate {

std::string request_for_cuda(const Source& source);
std::string request_from_cuda(const std::string& cuda);
std::string request_from_fortran(const std::string& fortran, const std::string& declaration);
std::string request_for_inputs(const std::string& code, const testbed::function::Function& function,
                               int count);
/// `reason` is the compiler's message or a counterexample.
std::string request_for_repair(const std::string& reason);

/// A request, and an answer that was verified.
struct Exchange {
  std::string request, answer;
};

/// Puts the examples first, as earlier turns, and then the request.
std::vector<ChatMessage> few_shot_messages(const std::vector<Exchange>& examples, const std::string& request);

struct Draft {
  std::string flaw;  ///< what is wrong with the last reply; empty if it was accepted
  int repairs = 0;
};

/// Asks until `flaw_of` finds none in a reply's code, or the repairs are used up.
Draft ask_with_repairs(const Endpoint& endpoint, std::vector<ChatMessage> messages, int repairs,
                       std::uint32_t seed,
                       const std::function<std::string(const std::string& code)>& flaw_of);

}  // namespace perceptile::translate
