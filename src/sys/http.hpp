#pragma once

#include <cstddef>
#include <functional>
#include <string>

#include "perceptile/io.hpp"

namespace perceptile {

struct Response {
  std::string body;
  std::string failure;  ///< empty if the whole body arrived
};

/// Follows redirects, but none that leaves HTTPS, and gives up on a server that stalls or sends more than
/// `limit` bytes. A bad server is no exception, so that a caller can tell it from what `progress` throws.
Response http_get(const std::string& url, std::size_t limit,
                  const std::function<void(const DownloadProgress&)>& progress);

}  // namespace perceptile
