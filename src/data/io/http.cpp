#include "data/io/http.hpp"

#include <curl/curl.h>

#include <array>
#include <exception>
#include <memory>
#include <utility>

namespace perceptile {
namespace {

constexpr long connect_seconds = 15;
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

}  // namespace

Response http_get(const std::string& url, std::size_t limit,
                  const std::function<void(const DownloadProgress&)>& progress) {
  Transfer transfer{limit, &progress, {url}};
  transfer.body.reserve(limit);
  std::array<char, CURL_ERROR_SIZE> message{};
  const std::unique_ptr<CURL, void (*)(CURL*)> curl(curl_easy_init(), curl_easy_cleanup);
  if (!curl) return {{}, "libcurl did not start"};

  CURLcode status = CURLE_OK;
  const auto set = [&](CURLoption option, auto value) {
    if (status == CURLE_OK) status = curl_easy_setopt(curl.get(), option, value);
  };
  set(CURLOPT_ERRORBUFFER, message.data());
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_USERAGENT, "perceptile/" PERCEPTILE_VERSION);
  set(CURLOPT_FOLLOWLOCATION, 1L);
  set(CURLOPT_MAXREDIRS, 8L);
  set(CURLOPT_FAILONERROR, 1L);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_CONNECTTIMEOUT, connect_seconds);
  set(CURLOPT_LOW_SPEED_TIME, stall_seconds);
  set(CURLOPT_LOW_SPEED_LIMIT, stall_bytes_per_second);
  set(CURLOPT_WRITEFUNCTION, &receive);
  set(CURLOPT_WRITEDATA, &transfer);
  set(CURLOPT_XFERINFOFUNCTION, &report);
  set(CURLOPT_XFERINFODATA, &transfer);
  set(CURLOPT_NOPROGRESS, progress ? 0L : 1L);
  if (status == CURLE_OK) status = curl_easy_perform(curl.get());

  if (transfer.thrown) std::rethrow_exception(transfer.thrown);
  if (status == CURLE_OK) return {std::move(transfer.body), {}};
  if (status == CURLE_WRITE_ERROR) return {{}, "the server sent more than the file can hold"};
  return {{}, message[0] != '\0' ? message.data() : curl_easy_strerror(status)};
}

}  // namespace perceptile
