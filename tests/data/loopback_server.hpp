#pragma once

#include <atomic>
#include <map>
#include <string>
#include <thread>

namespace perceptile::test {

/// An HTTP server on a free port of 127.0.0.1 that answers each path with fixed bytes, and any other with
/// 404.
class LoopbackServer {
 public:
  using Replies = std::map<std::string, std::string>;

  static std::string ok(const std::string& body);
  static std::string redirect(const std::string& path);

  explicit LoopbackServer(Replies replies);
  LoopbackServer(const LoopbackServer&) = delete;
  LoopbackServer& operator=(const LoopbackServer&) = delete;
  ~LoopbackServer();

  [[nodiscard]] std::string url(const std::string& path) const;
  [[nodiscard]] int requests() const { return requests_; }

 private:
  void answer(int connection);

  Replies replies_;
  int listener_;
  int port_ = 0;
  std::atomic<int> requests_ = 0;
  std::thread thread_;
};

}  // namespace perceptile::test
