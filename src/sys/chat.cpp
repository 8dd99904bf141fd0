#include "sys/chat.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <sstream>
#include <thread>

#include "sys/chat_protocol.hpp"
#include "sys/http.hpp"
#include "sys/process.hpp"
#include "util/stopwatch.hpp"

namespace perceptile {
namespace {

constexpr std::size_t max_reply_bytes = 4 << 20;
constexpr double first_pause_seconds = 0.5, longest_pause_seconds = 60;

using Outcome = PostResponse::Outcome;

std::string completions_url(const std::string& url) {
  const std::size_t query = std::min(url.find('?'), url.size());
  std::string path = url.substr(0, query);
  while (path.ends_with('/')) path.pop_back();
  if (std::ranges::count(path, '/') <= 2) path += "/v1";
  return path + (path.ends_with("/chat/completions") ? "" : "/chat/completions") + url.substr(query);
}

PostResponse post(const Endpoint& endpoint, std::string body, double seconds) {
  std::vector<std::string> headers{"Content-Type: application/json"};
  if (!endpoint.key.empty()) headers.push_back("Authorization: Bearer " + endpoint.key);
  return http_post({.url = completions_url(endpoint.url),
                    .headers = std::move(headers),
                    .body = std::move(body),
                    .seconds = seconds,
                    .limit = max_reply_bytes});
}

/// `seconds` is the time that the request was given, and `error` what the server says is wrong.
std::string complaint_about(const PostResponse& response, const Endpoint& endpoint, const std::string& error,
                            double seconds) {
  if (response.outcome == Outcome::timed_out) {
    return seconds < endpoint.timeout()
               ? fmt::format("did not answer in the {:.0f} s that were left of the budget; see --budget",
                             seconds)
               : fmt::format("did not answer within {:g} s; see --request-timeout", seconds);
  }
  if (response.outcome == Outcome::too_large) return "sent over 4 MB";
  if (response.outcome != Outcome::complete) return "cannot be used: " + response.failure;
  return fmt::format("answered {}{}{}{}", response.status,
                     response.status == 200 ? ", but with no chat completion" : "",
                     error.empty() ? "" : ": " + error,
                     response.status == 401 ? "; the key comes from PERCEPTILE_API_KEY" : "");
}

void pause_for(double seconds) {
  for (const Stopwatch watch; watch.seconds() < seconds; throw_if_stopped())
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
}

}  // namespace

std::optional<std::string> ChatReply::code() const {
  std::optional<std::string> longest;
  std::string block;
  std::size_t fence = 0;  // the length of the open fence, or 0
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    const std::size_t start = std::min(line.find_first_not_of(" \t"), line.size());
    const std::size_t ticks = std::min(line.find_first_not_of('`', start), line.size()) - start;
    if (fence == 0) {
      fence = ticks >= 3 ? ticks : 0;
      block.clear();
    } else if (ticks < fence) {
      block += line + "\n";
    } else {
      fence = 0;
      if (block.size() > longest.value_or("").size()) longest = block;
    }
  }
  if (longest) return longest;
  const std::string& rest = fence > 0 ? block : text;
  const std::size_t last = rest.find_last_not_of(" \t\r\n;");
  if (last != std::string::npos && (rest[last] == '}' || rest[last] == ']')) return rest;
  return {};
}

ChatReply chat(const Endpoint& endpoint, const std::vector<ChatMessage>& messages, std::uint32_t seed) {
  RefusedParameters refused = *endpoint.refused;
  const Stopwatch watch;
  for (int tries = 0;;) {
    const double seconds =
        std::min(endpoint.timeout(), std::max(endpoint.budget_seconds - watch.seconds(), 1.0));
    const PostResponse response = post(endpoint, request_body(endpoint, messages, seed, refused), seconds);
    const auto json = nlohmann::json::parse(response.body, nullptr, false);
    const long status = response.status;
    if (const auto reply = reply_in(json, status, endpoint, messages)) {
      *endpoint.refused |= refused;  // remembered only once leaving them out has helped
      return *reply;
    }
    const bool is_invalid = status == 400 || status == 422;
    if (const RefusedParameters named = is_invalid ? refused_in(json) : 0; (named & ~refused) != 0) {
      refused |= named;
      continue;
    }

    const std::string complaint =
        "the endpoint " + complaint_about(response, endpoint, error_in(json, endpoint.key), seconds);
    const bool is_transient = response.outcome == Outcome::timed_out || response.outcome == Outcome::broken ||
                              status == 200 || status == 408 || status == 429 || status >= 500;
    const double pause = std::min(std::max(response.retry_after, std::ldexp(first_pause_seconds, tries)),
                                  longest_pause_seconds);
    if ((is_transient || response.outcome == Outcome::unreachable) && tries < endpoint.retries &&
        watch.seconds() + pause < endpoint.budget_seconds) {
      pause_for(pause);
      ++tries;
    } else if (is_transient || response.outcome == Outcome::too_large || is_invalid || status == 413) {
      throw ChatFailure(complaint);
    } else {
      throw Error(complaint);
    }
  }
}

std::string fenced(std::string_view language, const std::string& text) {
  std::string fence = "```";
  while (text.find(fence) != std::string::npos) fence += '`';
  return fmt::format("{}{}\n{}{}{}", fence, language, text, text.ends_with('\n') ? "" : "\n", fence);
}

}  // namespace perceptile
