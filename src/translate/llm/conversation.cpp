#include "translate/llm/conversation.hpp"

#include "translate/llm/prompts.hpp"

namespace perceptile::translate {

std::vector<ChatMessage> opening(const std::vector<Exchange>& examples, const std::string& request) {
  std::vector<ChatMessage> messages;
  for (const Exchange& example : examples)
    messages.insert(messages.end(), {{"user", example.request}, {"assistant", example.answer}});
  messages.push_back({"user", request});
  return messages;
}

Draft converse(const Endpoint& endpoint, std::vector<ChatMessage> messages, int repairs, std::uint32_t seed,
               const std::function<std::string(const std::string& code)>& flaw_of) {
  const std::size_t opening_turns = messages.size();
  for (Draft draft;; ++draft.repairs) {
    const ChatReply reply = chat(endpoint, messages, seed + draft.repairs);
    // The block may have ended before the limit was reached.
    const auto code = reply.code();
    draft.flaw = code ? flaw_of(*code) : "the reply holds no code";
    if (!reply.cut_off.empty() && !draft.flaw.empty())
      draft.flaw = reply.cut_off + (code ? "; " + draft.flaw : "");
    if (draft.flaw.empty() || draft.repairs == repairs) return draft;
    // Only the last try is shown, so that the prompt does not grow.
    messages.resize(opening_turns);
    const std::string answer =
        reply.text.empty() ? "(no reply)" : reply.text;  // servers refuse an empty turn
    messages.insert(messages.end(), {{"assistant", answer}, {"user", request_for_repair(draft.flaw)}});
  }
}

}  // namespace perceptile::translate
