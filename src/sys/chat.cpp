#include "sys/chat.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <thread>

#include "sys/chat_protocol.hpp"
#include "sys/curl_request.hpp"
#include "sys/process.hpp"
#include "util/stopwatch.hpp"

namespace perceptile {
namespace {

constexpr std::size_t max_reply_bytes = 4 << 20;
constexpr double first_pause_seconds = 0.5, longest_pause_seconds = 60;

struct HttpAnswer {
  CURLcode result = CURLE_OK;
  long status = 0;
  curl_off_t retry_after = 0;
  std::string body{};
};

std::string completions_url(const std::string& url) {
  const std::size_t query = std::min(url.find('?'), url.size());
  std::string path = url.substr(0, query);
  while (path.ends_with('/')) path.pop_back();
  if (std::ranges::count(path, '/') <= 2) path += "/v1";
  return path + (path.ends_with("/chat/completions") ? "" : "/chat/completions") + url.substr(query);
}

/// It follows no redirect, which could take the source or the key elsewhere.
HttpAnswer post(const Endpoint& endpoint, const std::string& body, double seconds) {
  CurlRequest request(completions_url(endpoint.url));
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      curl_slist_append(nullptr, "Content-Type: application/json"), curl_slist_free_all);
  if (!headers) throw Error("libcurl did not start");
  if (!endpoint.key.empty())
    curl_slist_append(headers.get(), ("Authorization: Bearer " + endpoint.key).c_str());
  HttpAnswer answer;
  request.set(CURLOPT_HTTPHEADER, headers.get());
  request.set(CURLOPT_POSTFIELDS, body.c_str());
  request.set(CURLOPT_TIMEOUT_MS, std::lround(1000 * seconds));
  request.set(CURLOPT_TCP_KEEPALIVE, 1L);  // or a router may forget a connection that is silent for so long
  request.set(CURLOPT_WRITEDATA, &answer.body);
  request.set(
      CURLOPT_WRITEFUNCTION, +[](char* bytes, std::size_t, std::size_t count, void* context) noexcept {
        auto& text = *static_cast<std::string*>(context);
        return text.append(bytes, count).size() > max_reply_bytes ? 0 : count;
      });
  request.set(CURLOPT_NOPROGRESS, 0L);
  request.set(
      CURLOPT_XFERINFOFUNCTION,
      +[](void*, curl_off_t, curl_off_t, curl_off_t, curl_off_t) { return stopping_signal(); });
  answer.result = request.perform();
  throw_if_stopped();
  if (answer.result == CURLE_OPERATION_TIMEDOUT && request.info<long>(CURLINFO_REQUEST_SIZE) == 0)
    answer.result = CURLE_COULDNT_CONNECT;
  answer.status = request.info<long>(CURLINFO_RESPONSE_CODE);
  answer.retry_after = request.info<curl_off_t>(CURLINFO_RETRY_AFTER);
  return answer;
}

std::string complaint_about(const HttpAnswer& answer, const std::string& error, double seconds) {
  if (answer.result == CURLE_OPERATION_TIMEDOUT)
    return fmt::format("did not answer within {:g} s; see --request-timeout", seconds);
  if (answer.result == CURLE_WRITE_ERROR) return "sent over 4 MB";
  if (answer.result != CURLE_OK) return fmt::format("cannot be used: {}", curl_easy_strerror(answer.result));
  return fmt::format("answered {}{}{}{}", answer.status,
                     answer.status == 200 ? ", but with no chat completion" : "",
                     error.empty() ? "" : ": " + error,
                     answer.status == 401 ? "; the key comes from PERCEPTILE_API_KEY" : "");
}

void pause_for(double seconds) {
  for (const Stopwatch watch; watch.seconds() < seconds; throw_if_stopped())
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
}

}  // namespace

std::optional<std::string> ChatReply::code() const {
  std::optional<std::string> longest;
  std::string block;
  std::size_t fence = 0;  // the length of the open one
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
    const double seconds = std::min(endpoint.timeout(), std::max(endpoint.patience - watch.seconds(), 1.0));
    const HttpAnswer answer = post(endpoint, request_body(endpoint, messages, seed, refused), seconds);
    const auto json = nlohmann::json::parse(answer.body, nullptr, false);
    const long status = answer.result == CURLE_OK ? answer.status : 0;
    if (const auto reply = reply_in(json, status, endpoint, messages)) {
      *endpoint.refused |= refused;  // only now, since a change that did not help is no lesson
      return *reply;
    }
    const bool is_invalid = status == 400 || status == 422;
    if (const RefusedParameters named = is_invalid ? refused_in(json) : 0; (named & ~refused) != 0) {
      refused |= named;
      continue;
    }

    const std::string complaint =
        "the endpoint " + complaint_about(answer, error_in(json, endpoint.key), seconds);
    const bool is_absent =
        answer.result == CURLE_COULDNT_CONNECT || answer.result == CURLE_COULDNT_RESOLVE_HOST;
    const bool broke = answer.result == CURLE_OPERATION_TIMEDOUT || answer.result == CURLE_PARTIAL_FILE ||
                       answer.result == CURLE_GOT_NOTHING || answer.result == CURLE_SEND_ERROR ||
                       answer.result == CURLE_RECV_ERROR || answer.result == CURLE_HTTP2_STREAM;
    const bool may_pass = broke || status == 200 || status == 408 || status == 429 || status >= 500;
    const double pause =
        std::min(std::max(static_cast<double>(answer.retry_after), std::ldexp(first_pause_seconds, tries)),
                 longest_pause_seconds);
    if ((may_pass || is_absent) && tries < endpoint.retries && watch.seconds() + pause < endpoint.patience) {
      pause_for(pause);
      ++tries;
    } else if (may_pass || answer.result == CURLE_WRITE_ERROR || is_invalid || status == 413) {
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
