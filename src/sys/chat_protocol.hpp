// The JSON of the chat API, and the ways in which servers differ about it. chat.cpp does the sending.
#pragma once

#include <nlohmann/json.hpp>

#include "sys/chat.hpp"

namespace perceptile {

std::string request_body(const Endpoint& endpoint, const std::vector<ChatMessage>& messages,
                         std::uint32_t seed, RefusedParameters refused);

/// The parameters that the body of a 400 or a 422 objects to.
RefusedParameters refused_in(const nlohmann::json& error);

/// Nothing if the body is no reply to `messages`. Throws a ChatFailure if the server read only part of them.
std::optional<ChatReply> reply_in(const nlohmann::json& body, long status, const Endpoint& endpoint,
                                  const std::vector<ChatMessage>& messages);

/// What the body says is wrong, without the key. It may be empty.
std::string error_in(const nlohmann::json& body, const std::string& key);

}  // namespace perceptile
