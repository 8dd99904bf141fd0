// A client for the OpenAI-compatible chat API. It needs no libclang.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "perceptile/error.hpp"

namespace perceptile::testbed {

struct Endpoint {
  std::string url;  ///< as in "http://localhost:8080/v1"
  std::string model;
  std::string key;
  double temperature = 0.7;
  int most_tokens = 2048;
  double seconds = 120;        ///< for one request
  int retries = 4;             ///< after a time-out, a broken connection, a 429 or a 5xx
  double patience = HUGE_VAL;  ///< seconds for all tries and pauses together
};

struct ChatMessage {
  std::string role, content;
};

struct ChatReply {
  std::string text;  ///< without any <think> part
  bool is_cut_off = false;

  /// The longest fenced block, or all of the text if that is bare code or JSON.
  [[nodiscard]] std::optional<std::string> code() const;
};

/// This request got no reply, but another might.
struct ChatFailure : Error {
  using Error::Error;
};

/// Throws a ChatFailure, or a plain Error if no request can succeed. Neither they nor a reply hold the key.
ChatReply chat(Endpoint endpoint, const std::vector<ChatMessage>& messages, std::uint32_t seed);

/// `text` in a Markdown fence that it cannot close.
std::string fenced(std::string_view language, const std::string& text);

}  // namespace perceptile::testbed
