#include "sys/http.hpp"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <fmt/format.h>

#include <array>
#include <cmath>
#include <exception>
#include <memory>
#include <sstream>
#include <utility>

#include "sys/process.hpp"
#include "util/files.hpp"
#include "util/text.hpp"

namespace perceptile {
namespace {

constexpr int max_redirects = 8;
constexpr long stall_seconds = 30;
constexpr long stall_bytes_per_second = 256;

/// The unspecified addresses count, since Linux connects those to this machine too.
bool is_loopback_address(const std::string& text) {
  in6_addr v6{};
  if (in_addr v4{}; inet_aton(text.c_str(), &v4) != 0)
    return v4.s_addr == INADDR_ANY || ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  if (inet_pton(AF_INET6, text.c_str(), &v6) != 1) return false;
  if (IN6_IS_ADDR_V4MAPPED(&v6)) return v6.s6_addr32[3] == INADDR_ANY || v6.s6_addr[12] == IN_LOOPBACKNET;
  return IN6_IS_ADDR_LOOPBACK(&v6) || IN6_IS_ADDR_UNSPECIFIED(&v6);
}

/// One HTTP or HTTPS request. It follows no redirect, and never goes through a proxy to reach loopback.
class CurlRequest {
 public:
  explicit CurlRequest(const std::string& url) {
    constexpr long connect_seconds = 15;
    if (!url_ || !handle_) throw Error("libcurl did not start");
    // libcurl connects to the URL as it is parsed here, so the two cannot disagree about the host.
    if (curl_url_set(url_.get(), CURLUPART_URL, url.c_str(), CURLU_GUESS_SCHEME) != CURLUE_OK)
      status_ = CURLE_URL_MALFORMAT;
    set(CURLOPT_CURLU, url_.get());
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_USERAGENT, "perceptile/" PERCEPTILE_VERSION);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_CONNECTTIMEOUT, connect_seconds);
    if (is_loopback(part(CURLUPART_HOST))) set(CURLOPT_PROXY, "");  // overrides every proxy variable
    if (const std::string file = environment("SSL_CERT_FILE"); !file.empty())
      set(CURLOPT_CAINFO, file.c_str());
  }

  /// `perform` reports a failure.
  void set(CURLoption option, auto value) {
    if (status_ == CURLE_OK) status_ = curl_easy_setopt(handle_.get(), option, value);
  }

  CURLcode perform() { return status_ == CURLE_OK ? curl_easy_perform(handle_.get()) : status_; }

  template <typename Value>
  [[nodiscard]] Value info(CURLINFO name) const {
    Value value{};
    curl_easy_getinfo(handle_.get(), name, &value);
    return value;
  }

  [[nodiscard]] bool is_https() const { return part(CURLUPART_SCHEME) == "https"; }

 private:
  [[nodiscard]] std::string part(CURLUPart name) const {
    char* text = nullptr;
    curl_url_get(url_.get(), name, &text, 0);
    const std::unique_ptr<char, void (*)(void*)> owner(text, curl_free);
    return text != nullptr ? text : "";
  }

  std::unique_ptr<CURLU, void (*)(CURLU*)> url_{curl_url(), curl_url_cleanup};
  std::unique_ptr<CURL, void (*)(CURL*)> handle_{curl_easy_init(), curl_easy_cleanup};
  CURLcode status_ = CURLE_OK;
};

struct Transfer {
  std::size_t limit;
  const std::function<void(const DownloadProgress&)>* progress;
  DownloadProgress state;
  std::string body{};
  std::exception_ptr thrown{};  ///< kept for later, since an exception must not unwind through libcurl
};

std::size_t receive(char* bytes, std::size_t /*one*/, std::size_t count, void* context) {
  Transfer& transfer = *static_cast<Transfer*>(context);
  if (transfer.body.size() + count > transfer.limit) return 0;
  transfer.body.append(bytes, count);  // within the reserved room, so it cannot throw
  return count;
}

int report(void* context, curl_off_t total, curl_off_t received, curl_off_t /*to_send*/,
           curl_off_t /*sent*/) {
  Transfer& transfer = *static_cast<Transfer*>(context);
  if (transfer.thrown) return 1;
  transfer.state.total = total;
  transfer.state.received = received;
  try {
    (*transfer.progress)(transfer.state);
    return 0;
  } catch (...) {
    transfer.thrown = std::current_exception();
    return 1;
  }
}

Response receive_body(CurlRequest& request, Transfer transfer) {
  transfer.body.reserve(transfer.limit);
  std::array<char, CURL_ERROR_SIZE> message{};
  request.set(CURLOPT_ERRORBUFFER, message.data());
  request.set(CURLOPT_FAILONERROR, 1L);
  request.set(CURLOPT_LOW_SPEED_TIME, stall_seconds);
  request.set(CURLOPT_LOW_SPEED_LIMIT, stall_bytes_per_second);
  request.set(CURLOPT_WRITEFUNCTION, &receive);
  request.set(CURLOPT_WRITEDATA, &transfer);
  request.set(CURLOPT_XFERINFOFUNCTION, &report);
  request.set(CURLOPT_XFERINFODATA, &transfer);
  request.set(CURLOPT_NOPROGRESS, *transfer.progress ? 0L : 1L);
  const CURLcode status = request.perform();
  // The request outlives the buffer and the transfer.
  request.set(CURLOPT_ERRORBUFFER, nullptr);
  request.set(CURLOPT_NOPROGRESS, 1L);

  if (transfer.thrown) std::rethrow_exception(transfer.thrown);
  if (status == CURLE_OK) return {std::move(transfer.body), {}};
  if (status == CURLE_WRITE_ERROR) return {{}, "the server sent more than the file can hold"};
  return {{}, message[0] != '\0' ? message.data() : curl_easy_strerror(status)};
}

PostResponse::Outcome outcome_of(CURLcode result) {
  using enum PostResponse::Outcome;
  switch (result) {
    case CURLE_OK:
      return complete;
    case CURLE_COULDNT_CONNECT:
    case CURLE_COULDNT_RESOLVE_HOST:
      return unreachable;
    case CURLE_OPERATION_TIMEDOUT:
      return timed_out;
    case CURLE_PARTIAL_FILE:
    case CURLE_GOT_NOTHING:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_HTTP2_STREAM:
      return broken;
    case CURLE_WRITE_ERROR:
      return too_large;
    default:
      return failed;
  }
}

}  // namespace

// libcurl would follow redirects with the first URL's choice of proxy and of protocols for every hop.
Response http_get(const std::string& url, std::size_t limit,
                  const std::function<void(const DownloadProgress&)>& progress) {
  std::string location = url;
  bool was_https = false;
  for (int redirects = 0; redirects <= max_redirects; ++redirects) {
    CurlRequest request(location);
    if (was_https && !request.is_https()) return {{}, "it redirects from HTTPS to " + location};
    was_https = request.is_https();
    Response response = receive_body(request, {limit, &progress, {url}});
    const char* next = request.info<char*>(CURLINFO_REDIRECT_URL);
    if (next == nullptr) return response;
    location = next;
  }
  return {{}, fmt::format("it redirects more than {} times", max_redirects)};
}

PostResponse http_post(const PostRequest& post) {
  CurlRequest request(post.url);
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(nullptr, curl_slist_free_all);
  for (const std::string& header : post.headers) {
    curl_slist* list = curl_slist_append(headers.get(), header.c_str());
    if (list == nullptr) throw Error("libcurl did not start");
    if (!headers) headers.reset(list);
  }
  Transfer transfer{.limit = post.limit, .progress = nullptr, .state = {}};
  transfer.body.reserve(post.limit);
  request.set(CURLOPT_HTTPHEADER, headers.get());
  request.set(CURLOPT_POSTFIELDS, post.body.c_str());
  request.set(CURLOPT_TIMEOUT_MS, std::lround(1000 * post.seconds));
  request.set(CURLOPT_TCP_KEEPALIVE, 1L);  // or a router may forget a connection that is silent for minutes
  request.set(CURLOPT_WRITEFUNCTION, &receive);
  request.set(CURLOPT_WRITEDATA, &transfer);
  request.set(CURLOPT_NOPROGRESS, 0L);
  request.set(
      CURLOPT_XFERINFOFUNCTION,
      +[](void*, curl_off_t, curl_off_t, curl_off_t, curl_off_t) { return stopping_signal(); });
  CURLcode result = request.perform();
  throw_if_stopped();
  if (result == CURLE_OPERATION_TIMEDOUT && request.info<long>(CURLINFO_REQUEST_SIZE) == 0)
    result = CURLE_COULDNT_CONNECT;
  return {.outcome = outcome_of(result),
          .failure = curl_easy_strerror(result),
          .status = result == CURLE_OK ? request.info<long>(CURLINFO_RESPONSE_CODE) : 0,
          .retry_after = static_cast<double>(request.info<curl_off_t>(CURLINFO_RETRY_AFTER)),
          .body = std::move(transfer.body)};
}

bool is_loopback(std::string_view host, const std::filesystem::path& hosts_file) {
  if (host.starts_with('[')) host = host.substr(1, host.size() - 2);
  if (host.ends_with('.')) host.remove_suffix(1);
  const std::string name = lower_case(host);
  if (name == "localhost" || name.ends_with(".localhost") || is_loopback_address(name)) return true;
  std::ifstream hosts(hosts_file);
  for (std::string line, address; std::getline(hosts, line);) {
    std::istringstream words(lower_case(line.substr(0, line.find('#'))));
    words >> address;
    for (std::string alias; words >> alias;) {
      if (alias == name) return is_loopback_address(address);
    }
  }
  return false;
}

}  // namespace perceptile
