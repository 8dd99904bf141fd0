#include "sys/chat_protocol.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <regex>

#include "util/text.hpp"

namespace perceptile {
namespace {

constexpr std::size_t max_error_bytes = 2000, max_quoted_bytes = 300;
constexpr int max_error_depth = 8;
constexpr RefusedParameters no_max_tokens = 1, no_temperature = 2, no_seed = 4;

/// Where OpenAI, Gemini and servers built on FastAPI say what is wrong. Other fields may echo the request.
constexpr std::array error_fields{"error", "message", "detail", "loc", "msg"};

void add_error_text(const nlohmann::json& json, std::string& text, int depth = 0) {
  if (depth > max_error_depth) return;
  if (json.is_string()) {
    text += (text.empty() ? "" : " ") + json.get<std::string>();
  } else if (json.is_array()) {
    for (const nlohmann::json& element : json) add_error_text(element, text, depth + 1);
  } else {
    for (const char* field : error_fields) {
      if (json.contains(field)) add_error_text(json[field], text, depth + 1);
    }
  }
}

/// Null if there is nothing at that JSON pointer.
nlohmann::json value_at(const nlohmann::json& json, const char* pointer) {
  const nlohmann::json::json_pointer path(pointer);
  return json.contains(path) && json[path].is_primitive() ? json[path] : nlohmann::json();
}

double token_count(const nlohmann::json& body, const char* pointer) {
  const nlohmann::json count = value_at(body, pointer);
  return count.is_number() ? count.get<double>() : 0;
}

/// A server may echo the key. A short one is a placeholder, and would match words of the code.
std::string without_key(std::string text, const std::string& key) {
  constexpr std::string_view mask = "[key]";
  for (std::size_t at = 0; key.size() >= 8 && (at = text.find(key, at)) != std::string::npos;
       at += mask.size())
    text.replace(at, key.size(), mask);
  return text;
}

std::string without_reasoning(const std::string& text) {
  constexpr std::string_view closing = "</think>";
  const std::size_t end = text.rfind(closing);
  const std::string rest = end == std::string::npos ? text : text.substr(end + closing.size());
  return rest.substr(0, rest.find("<think>"));
}

/// Fewer tokens than a tokenizer makes of the messages. Tokenizers split between letters, digits and
/// punctuation before they merge, except that one mark may join the word after it. Bytes would be a poor
/// guide, since a token can hold a line's whole indentation.
double min_prompt_tokens(const std::vector<ChatMessage>& messages) {
  enum class Kind : std::uint8_t { space, letter, digit, mark };
  const auto kind_of = [](unsigned char c) {
    if (std::isspace(c) != 0) return Kind::space;
    if (std::isdigit(c) != 0) return Kind::digit;
    return std::ispunct(c) != 0 ? Kind::mark : Kind::letter;
  };
  double pieces = 0;
  for (const ChatMessage& message : messages) {
    Kind before = Kind::space;
    for (const char c : message.content) {
      const Kind kind = kind_of(c);
      const bool joins = kind == before || (before == Kind::mark && kind == Kind::letter);
      if (kind != Kind::space && !joins) ++pieces;
      before = kind;
    }
  }
  constexpr double margin = 0.9;
  return margin * pieces;
}

ChatReply cut_off_reply(std::string text, const Endpoint& endpoint) {
  const bool is_blank = text.find_first_not_of(" \t\r\n") == std::string::npos;
  return {std::move(text), fmt::format("the reply was cut off at {} tokens{}", endpoint.max_tokens,
                                       is_blank ? ", all spent on reasoning; raise --max-tokens" : "")};
}

}  // namespace

std::string request_body(const Endpoint& endpoint, const std::vector<ChatMessage>& messages,
                         std::uint32_t seed, RefusedParameters refused) {
  nlohmann::json request{{"model", endpoint.model}};
  // The old name comes first, since Ollama ignores the new one and would write without a limit.
  request[(refused & no_max_tokens) != 0 ? "max_completion_tokens" : "max_tokens"] = endpoint.max_tokens;
  if ((refused & no_temperature) == 0) request["temperature"] = endpoint.temperature;
  if ((refused & no_seed) == 0) request["seed"] = seed % INT32_MAX;
  for (const auto& [role, content] : messages)
    request["messages"].push_back({{"role", role}, {"content", content}});
  return request.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

RefusedParameters refused_in(const nlohmann::json& error) {
  std::string text;
  add_error_text(value_at(error, "/error/param"), text);
  add_error_text(error, text);
  text = lower_case(text.substr(0, max_error_bytes));
  const auto says = [&](const char* words) {
    return std::regex_search(text, std::regex(fmt::format("(^|[^\\w-])({})($|[^\\w-])", words)));
  };
  RefusedParameters refused = 0;
  // A limit that is too large is as large under another name.
  if (says("max_tokens") && !says("too large|context")) refused |= no_max_tokens;
  if (says("temperature")) refused |= no_temperature;
  if (says("seed")) refused |= no_seed;
  return refused;
}

std::optional<ChatReply> reply_in(const nlohmann::json& body, long status, const Endpoint& endpoint,
                                  const std::vector<ChatMessage>& messages) {
  // OpenAI's answer when reasoning leaves no token for the reply. Only these words tell it from other 400s.
  if (status == 400 && error_in(body, endpoint.key).find("output limit was reached") != std::string::npos)
    return cut_off_reply("", endpoint);
  if (status != 200) return {};

  const nlohmann::json::json_pointer path("/choices/0/message/content");
  const bool has_content = body.contains(path) && body[path].is_primitive();
  const bool is_cut_off = value_at(body, "/choices/0/finish_reason") == "length" ||
                          token_count(body, "/usage/completion_tokens") >= endpoint.max_tokens;
  if (!has_content && !is_cut_off) return {};

  // Ollama drops what does not fit its context, and only this count shows it. It is 0 if it is not known.
  const double read = token_count(body, "/usage/prompt_tokens");
  if (const double sent = std::floor(min_prompt_tokens(messages)); read > 0 && read < sent) {
    throw ChatFailure(
        fmt::format("the endpoint truncated the prompt: it read {:g} tokens of at least {:g}; give the "
                    "server a longer context, as with Ollama's OLLAMA_CONTEXT_LENGTH",
                    read, sent));
  }
  const std::string content = has_content && body[path].is_string() ? body[path].get<std::string>() : "";
  const std::string text = without_reasoning(without_key(content, endpoint.key));
  return is_cut_off ? cut_off_reply(text, endpoint) : ChatReply{text, ""};
}

// Only text that was parsed is quoted, since JSON's escapes could hide the key from `without_key`.
std::string error_in(const nlohmann::json& body, const std::string& key) {
  std::string text;
  add_error_text(body, text);
  return without_key(text, key).substr(0, max_quoted_bytes);
}

}  // namespace perceptile
