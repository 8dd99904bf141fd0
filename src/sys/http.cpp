#include "sys/http.hpp"

#include <fmt/format.h>

#include <array>
#include <exception>
#include <utility>

#include "sys/curl_request.hpp"

namespace perceptile {
namespace {

constexpr int max_redirects = 8;
constexpr long stall_seconds = 30;
constexpr long stall_bytes_per_second = 256;

struct Transfer {
  std::size_t limit;
  const std::function<void(const DownloadProgress&)>* progress;
  DownloadProgress state;
  std::string body{};
  std::exception_ptr thrown{};  ///< kept for later, since it must not unwind through libcurl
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
  // The request outlives both.
  request.set(CURLOPT_ERRORBUFFER, nullptr);
  request.set(CURLOPT_NOPROGRESS, 1L);

  if (transfer.thrown) std::rethrow_exception(transfer.thrown);
  if (status == CURLE_OK) return {std::move(transfer.body), {}};
  if (status == CURLE_WRITE_ERROR) return {{}, "the server sent more than the file can hold"};
  return {{}, message[0] != '\0' ? message.data() : curl_easy_strerror(status)};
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

}  // namespace perceptile
