#pragma once

#include <arpa/inet.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include "util/text.hpp"

namespace perceptile {

/// The unspecified addresses count, since Linux connects those to this machine too.
inline bool is_loopback_address(const std::string& text) {
  in6_addr v6{};
  if (in_addr v4{}; inet_aton(text.c_str(), &v4) != 0)
    return v4.s_addr == INADDR_ANY || ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  if (inet_pton(AF_INET6, text.c_str(), &v6) != 1) return false;
  if (IN6_IS_ADDR_V4MAPPED(&v6)) return v6.s6_addr32[3] == INADDR_ANY || v6.s6_addr[12] == IN_LOOPBACKNET;
  return IN6_IS_ADDR_LOOPBACK(&v6) || IN6_IS_ADDR_UNSPECIFIED(&v6);
}

/// Whether a URL's host is this machine's loopback. DNS is not asked: behind a proxy it may never answer.
inline bool is_loopback(std::string_view host, const std::filesystem::path& hosts_file = "/etc/hosts") {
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
