// HTTP and HTTPS, for downloads and the chat client. Only http.cpp uses libcurl.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "perceptile/io.hpp"

namespace perceptile {

struct Response {
  std::string body;
  std::string failure;  ///< empty if the whole body arrived
};

/// Follows redirects, but none that leaves HTTPS, and gives up on a server that stalls or sends more than
/// `limit` bytes. A bad server throws nothing, so that a caller can tell it from what `progress` throws.
Response http_get(const std::string& url, std::size_t limit,
                  const std::function<void(const DownloadProgress&)>& progress);

struct PostRequest {
  std::string url;
  std::vector<std::string> headers;  ///< as in "Content-Type: application/json"
  std::string body;
  double seconds = 0;     ///< for the whole exchange
  std::size_t limit = 0;  ///< on the bytes of the response
};

struct PostResponse {
  enum class Outcome : std::uint8_t {
    complete,
    unreachable,  ///< nothing was sent
    timed_out,
    broken,  ///< the connection ended in the middle of the exchange
    too_large,
    failed,  ///< for a reason that a retry would not remove, such as a bad certificate
  };

  Outcome outcome = Outcome::complete;
  std::string failure{};   ///< in libcurl's words
  long status = 0;         ///< 0 unless the outcome is `complete`
  double retry_after = 0;  ///< the seconds that the server asks for
  std::string body{};
};

/// Follows no redirect, which could take the body or a key elsewhere. Throws Interrupted after a signal.
PostResponse http_post(const PostRequest& post);

/// Whether a URL's host is this machine's loopback. DNS is not asked: behind a proxy it may never answer.
bool is_loopback(std::string_view host, const std::filesystem::path& hosts_file = "/etc/hosts");

}  // namespace perceptile
