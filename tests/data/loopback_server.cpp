#include "data/loopback_server.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <sstream>
#include <stdexcept>
#include <utility>

namespace perceptile::test {
namespace {

std::string reply(const std::string& status, const std::string& body) {
  return "HTTP/1.1 " + status + "\r\nConnection: close\r\nContent-Length: " + std::to_string(body.size()) +
         "\r\n\r\n" + body;
}

}  // namespace

std::string LoopbackServer::ok(const std::string& body) { return reply("200 OK", body); }

std::string LoopbackServer::redirect(const std::string& path) {
  return reply("302 Found\r\nLocation: " + path, "");
}

LoopbackServer::LoopbackServer(Replies replies)
    : replies_(std::move(replies)), listener_(socket(AF_INET, SOCK_STREAM, 0)) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  socklen_t length = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (bind(listener_, generic, length) != 0 || listen(listener_, 8) != 0 ||
      getsockname(listener_, generic, &length) != 0) {
    throw std::runtime_error("cannot listen on 127.0.0.1");
  }
  port_ = ntohs(address.sin_port);
  thread_ = std::thread([this] {
    for (int connection = 0; (connection = accept(listener_, nullptr, nullptr)) >= 0; close(connection))
      answer(connection);
  });
}

LoopbackServer::~LoopbackServer() {
  shutdown(listener_, SHUT_RDWR);  // ends the wait in accept
  thread_.join();
  close(listener_);
}

std::string LoopbackServer::url(const std::string& path) const {
  return "http://127.0.0.1:" + std::to_string(port_) + path;
}

void LoopbackServer::answer(int connection) {
  std::string request;
  for (char c = 0; !request.ends_with("\r\n\r\n") && recv(connection, &c, 1, 0) == 1;) request += c;
  std::string method;
  std::string path;
  std::istringstream(request) >> method >> path;
  ++requests_;
  const std::string bytes = replies_.contains(path) ? replies_.at(path) : reply("404 Not Found", "no");
  send(connection, bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

}  // namespace perceptile::test
