// A client for the OpenAI-compatible chat API.
#pragma once

#include <atomic>
#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "perceptile/error.hpp"

namespace perceptile {

/// The parameters of a request that a server does not take, as bits.
using RefusedParameters = unsigned;

struct Endpoint {
  std::string url;  ///< as in "http://localhost:8080/v1"
  std::string model;
  std::string key;
  double temperature = 0.7;
  int max_tokens = 2048;
  double seconds = 0;                ///< for one request; 0 leaves it to `timeout`
  int retries = 4;                   ///< after a time-out, a broken connection, a 429 or a 5xx
  double budget_seconds = HUGE_VAL;  ///< for all tries and pauses together
  /// What `chat` has found that the server refuses. The copies of an endpoint share it.
  std::shared_ptr<std::atomic<RefusedParameters>> refused =
      std::make_shared<std::atomic<RefusedParameters>>();

  /// A server is silent until its reply is whole. One on a CPU may take minutes to load its model and read
  /// the prompt, and then a second for each token.
  [[nodiscard]] double timeout() const { return seconds > 0 ? seconds : 600.0 + max_tokens; }
};

struct ChatMessage {
  std::string role, content;
};

struct ChatReply {
  std::string text;     ///< without any <think> part
  std::string cut_off;  ///< says so if the reply ran into the limit on tokens, and is otherwise empty

  /// The longest fenced block, or all of the text if that is bare code or JSON.
  [[nodiscard]] std::optional<std::string> code() const;
};

/// This request got no reply, but another might.
struct ChatFailure : Error {
  using Error::Error;
};

/// Throws a ChatFailure, or a plain Error if no request can succeed. No message or reply holds the key.
ChatReply chat(const Endpoint& endpoint, const std::vector<ChatMessage>& messages, std::uint32_t seed);

/// `text` in a Markdown fence that it cannot close.
std::string fenced(std::string_view language, const std::string& text);

}  // namespace perceptile
