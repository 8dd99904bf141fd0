// What downloads and the chat client ask of libcurl alike. It is a header, so that the chat client need not
// link the readers.
#pragma once

#include <curl/curl.h>

#include <memory>
#include <string>

#include "sys/loopback.hpp"
#include "util/files.hpp"

namespace perceptile {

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

}  // namespace perceptile
