#include "testbed/chat.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <nlohmann/json.hpp>
#include <thread>

#include "data/io/curl_request.hpp"
#include "model/text.hpp"
#include "testbed/process.hpp"
#include "train/stopwatch.hpp"

namespace perceptile::testbed {
namespace {

constexpr std::size_t most_reply_bytes = 4 << 20;
constexpr std::size_t most_quoted_bytes = 300;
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
HttpAnswer post(const Endpoint& endpoint, const std::string& body) {
  CurlRequest request(completions_url(endpoint.url));
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      curl_slist_append(nullptr, "Content-Type: application/json"), curl_slist_free_all);
  if (!headers) throw Error("libcurl did not start");
  if (!endpoint.key.empty())
    curl_slist_append(headers.get(), ("Authorization: Bearer " + endpoint.key).c_str());
  HttpAnswer answer;
  request.set(CURLOPT_HTTPHEADER, headers.get());
  request.set(CURLOPT_POSTFIELDS, body.c_str());
  request.set(CURLOPT_TIMEOUT_MS, std::lround(1000 * endpoint.seconds));
  request.set(CURLOPT_WRITEDATA, &answer.body);
  request.set(
      CURLOPT_WRITEFUNCTION, +[](char* bytes, std::size_t, std::size_t count, void* context) noexcept {
        auto& text = *static_cast<std::string*>(context);
        return text.append(bytes, count).size() > most_reply_bytes ? 0 : count;
      });
  request.set(CURLOPT_NOPROGRESS, 0L);
  request.set(
      CURLOPT_XFERINFOFUNCTION,
      +[](void*, curl_off_t, curl_off_t, curl_off_t, curl_off_t) { return stopping_signal(); });
  answer.result = request.perform();
  throw_if_stopped();
  answer.status = request.info<long>(CURLINFO_RESPONSE_CODE);
  answer.retry_after = request.info<curl_off_t>(CURLINFO_RETRY_AFTER);
  return answer;
}

/// A server may echo the key. A short one is a placeholder, and would match words of the code.
std::string without_key(std::string text, const std::string& key) {
  constexpr std::string_view mask = "[key]";
  for (std::size_t at = 0; key.size() >= 8 && (at = text.find(key, at)) != std::string::npos;
       at += mask.size())
    text.replace(at, key.size(), mask);
  return text;
}

std::optional<ChatReply> reply_in(const nlohmann::json& json, const std::string& key) {
  try {
    const nlohmann::json& choice = json.at("choices").at(0);
    const nlohmann::json& content = choice.at("message").at("content");
    std::string text = without_key(content.is_null() ? "" : content.get<std::string>(), key);
    constexpr std::string_view thought = "</think>";
    if (const std::size_t end = text.rfind(thought); end != std::string::npos)
      text.erase(0, end + thought.size());
    return ChatReply{text, choice.contains("finish_reason") && choice["finish_reason"] == "length"};
  } catch (const nlohmann::json::exception&) {
    return {};
  }
}

std::string complaint_about(const HttpAnswer& answer, const nlohmann::json& json, const Endpoint& endpoint) {
  if (answer.result == CURLE_OPERATION_TIMEDOUT)
    return concat("did not answer within ", endpoint.seconds, " s");
  if (answer.result == CURLE_WRITE_ERROR) return "sent over 4 MB";
  if (answer.result != CURLE_OK) return concat("cannot be used: ", curl_easy_strerror(answer.result));
  // Only a message that was parsed is quoted, since JSON's escapes could hide the key from `without_key`.
  const nlohmann::json* said = &json;
  for (const char* name : {"error", "message"}) said = said->contains(name) ? &said->at(name) : said;
  return concat("answered ", answer.status, answer.status == 200 ? ", but with no chat completion" : "",
                said->is_string()
                    ? ": " + without_key(said->get<std::string>(), endpoint.key).substr(0, most_quoted_bytes)
                    : "",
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

ChatReply chat(Endpoint endpoint, const std::vector<ChatMessage>& messages, std::uint32_t seed) {
  nlohmann::json request{{"model", endpoint.model},
                         {"temperature", endpoint.temperature},
                         {"max_tokens", endpoint.most_tokens},
                         {"seed", seed % INT32_MAX}};
  for (const auto& [role, content] : messages)
    request["messages"].push_back({{"role", role}, {"content", content}});
  const std::string body = request.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  const Stopwatch watch;
  for (int tries = 0;; ++tries) {
    endpoint.seconds = std::min(endpoint.seconds, std::max(endpoint.patience - watch.seconds(), 1.0));
    const HttpAnswer answer = post(endpoint, body);
    const auto json = nlohmann::json::parse(answer.body, nullptr, false);
    const long status = answer.result == CURLE_OK ? answer.status : 0;
    if (const auto reply = reply_in(json, endpoint.key); reply && status == 200) return *reply;

    const std::string complaint = "the endpoint " + complaint_about(answer, json, endpoint);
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
    } else if (may_pass || answer.result == CURLE_WRITE_ERROR || status == 400 || status == 413 ||
               status == 422) {
      throw ChatFailure(complaint);
    } else {
      throw Error(complaint);
    }
  }
}

std::string fenced(std::string_view language, const std::string& text) {
  std::string fence = "```";
  while (text.find(fence) != std::string::npos) fence += '`';
  return concat(fence, language, "\n", text, text.ends_with('\n') ? "" : "\n", fence);
}

}  // namespace perceptile::testbed
