#include <fmt/format.h>

#include <stdexcept>

#include "data/fixtures.hpp"
#include "data/loopback_server.hpp"
#include "io/cache.hpp"
#include "support/catch.hpp"
#include "support/scratch.hpp"
#include "sys/http.hpp"
#include "util/crc32.hpp"
#include "util/files.hpp"

namespace perceptile {
namespace {

namespace fs = std::filesystem;
using test::gzip;
using test::idx;
using test::mentions;
using Server = test::LoopbackServer;

const std::string first = idx({2, 1, 2}, {1, 2, 3, 4});
const std::string second = idx({2}, {0, 1});
/// It has no mirrors of its own, so no test can leave the machine through it.
const Published tiny{"tiny",
                     {},
                     {{"first.gz", 20, "ffa40123e1211233f22e53aaceaae2cae4a3b44771c7bb3bd20a6e2fb900058b"},
                      {"second.gz", 10, "8c50639ad7f90a8211edb1bbdfb25436fd8e2a10794b6d5e3d479d1b22c7e318"}}};

/// A user with an empty cache who may download from a server whose folder /good holds `tiny`.
struct User {
  explicit User(Server::Replies replies = {}) : server(with_tiny(std::move(replies))) {}

  static Server::Replies with_tiny(Server::Replies replies) {
    replies.emplace("/good/first.gz", Server::ok(gzip(first)));
    replies.emplace("/good/second.gz", Server::ok(gzip(second)));
    return replies;
  }

  Server server;
  test::Scratch home;
  test::Variable home_folder{"HOME", home.path().c_str()};
  test::Variable cache{"XDG_CACHE_HOME", nullptr};
  test::Variable data{"PERCEPTILE_DATA", nullptr};
  test::Variable online{"PERCEPTILE_OFFLINE", "0"};
  test::Variable mirrors{"PERCEPTILE_MIRRORS", server.url("/good").c_str()};
  test::Variable no_exceptions{"no_proxy", nullptr};
  test::Variable no_upper_case_exceptions{"NO_PROXY", nullptr};
};

TEST_CASE("a download reports progress and fills the cache once") {
  const User user;
  DownloadProgress last;
  const fs::path folder = provide(tiny, {.progress = [&](const DownloadProgress& now) { last = now; }});
  CHECK(folder == user.home / ".cache/perceptile/tiny");
  CHECK(read_file(folder / "first.gz") == gzip(first));
  CHECK(user.home.file_count() == 2);
  CHECK(last.url == user.server.url("/good/second.gz"));
  CHECK(last.received == gzip(second).size());
  CHECK(last.total == last.received);

  provide(tiny, {});
  CHECK(user.server.requests() == 2);
}

TEST_CASE("a bad reply is explained and never cached and the next mirror serves") {
  const std::string packed = gzip(first);
  const std::string whole = Server::ok(packed);
  const auto [reply, cause] = GENERATE_REF(table<std::string, std::string>({
      {"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n", "403"},
      {"", "Empty reply"},
      {whole.substr(0, whole.size() - 5), "bytes"},
      {Server::ok(""), "it is empty"},
      {Server::ok("<html>Sign in to the network</html>"), "an HTML page"},
      {Server::ok("404: Not Found"), "404: Not Found"},
      {Server::ok("version https://git-lfs.github.com/spec/v1\n"), "a Git LFS pointer"},
      {Server::ok(packed.substr(0, packed.size() - 5)), "cut off"},
      {Server::ok(gzip(idx({2, 1, 2}, {1, 2, 3, 5}))), "its SHA-256 is"},
      {Server::ok(std::string(100'000, 'x')), "more than the file can hold"},
      {Server::redirect("/bad/first.gz"), "redirects"},
  }));
  const User user({{"/bad/first.gz", reply}});
  const std::string bad = user.server.url("/bad/");
  CHECK_THROWS_WITH(provide(tiny, {.mirrors = {bad}}), mentions(bad + "first.gz: ") && mentions(cause));
  CHECK(user.home.file_count() == 0);

  std::vector<std::string> notes;
  provide(tiny, {.mirrors = {bad, user.server.url("/good/")},
                 .note = [&](const std::string& note) { notes.push_back(note); }});
  CHECK(user.home.file_count() == 2);
  REQUIRE(notes.size() == 1);  // the bad mirror is not asked for the second file
  CHECK_THAT(notes[0], mentions(cause));
}

TEST_CASE("a mirror may redirect or serve the content unpacked") {
  const User user({{"/good/first.gz", Server::redirect("/moved")}, {"/moved", Server::ok(first)}});
  CHECK(read_file(provide(tiny, {}) / "first.gz") == first);
}

TEST_CASE("other content of the same length and CRC-32 is refused") {
  const std::string original = idx({5}, {0, 0, 0, 0, 0});
  const std::string altered = idx({5}, {0x41, 0x06, 0x71, 0xdb, 0x01});  // CRC-32's polynomial
  const auto crc_of = [](const std::string& bytes) {
    Crc32 crc;
    crc.add(bytes);
    return crc.hex();
  };
  REQUIRE(crc_of(altered) == crc_of(original));
  const Published zeros{
      "zeros", {}, {{"zeros", 13, "c7d91a24f2ddbc0cb78bbb14c4815bb637b0ff4fe4bd44fa28bc987238ed4e6b"}}};
  const User user({{"/good/zeros", Server::ok(original)}, {"/bad/zeros", Server::ok(altered)}});
  CHECK_THROWS_WITH(provide(zeros, {.mirrors = {user.server.url("/bad")}}), mentions("its SHA-256 is"));
  CHECK(read_file(provide(zeros, {}) / "zeros") == original);
}

TEST_CASE("loopback is known in every spelling") {
  test::Scratch scratch;
  const fs::path hosts = scratch.write(
      "hosts", "127.0.1.1\tDesk desk.lan # shelf\n\n::1 ip6-localhost\n192.0.2.1 rack\n#127.0.0.1 gone\n");
  for (const char* host : {"localhost", "LocalHost.", "llm.localhost", "127.0.0.1", "127.255.3.4",
                           "127.0.0.1.", "0.0.0.0", "[::1]", "[0:0:0:0:0:0:0:1]", "[::]",
                           "[::ffff:127.0.0.2]", "[::FFFF:7f00:1]", "desk", "DESK.lan", "ip6-localhost"}) {
    CAPTURE(host);
    CHECK(is_loopback(host, hosts));
  }
  for (const char* host : {"", "notlocalhost", "localhost.example", "127.0.0.1.example", "128.0.0.1", "[::2]",
                           "[::ffff:192.0.2.127]", "rack", "shelf", "gone"}) {
    CAPTURE(host);
    CHECK_FALSE(is_loopback(host, hosts));
  }
}

TEST_CASE("a mirror on loopback is never reached through a proxy") {
  const char* variable = GENERATE(as<const char*>{}, "http_proxy", "all_proxy", "ALL_PROXY");
  const char* host = GENERATE(as<const char*>{}, "127.0.0.1", "localhost", "127.1", "0x7f.1", "2130706433",
                              "%6cocalhost", "me@LOCALHOST");
  CAPTURE(variable, host);
  const User user;
  const Server proxy({});
  const test::Variable proxied(variable, proxy.url("").c_str());
  const std::string url = user.server.url("/good");
  CHECK_NOTHROW(provide(tiny, {.mirrors = {fmt::format("http://{}{}", host, url.substr(url.rfind(':')))}}));
  CHECK(proxy.requests() == 0);
}

TEST_CASE("each hop of a redirect makes its own choice of proxy") {
  const std::string remote = "http://mirror.invalid/first.gz";  // only the proxy hears this name
  const Server last({{"/first.gz", Server::ok(first)}});
  const Server proxy(Server::Replies{{remote, Server::redirect(last.url("/first.gz"))}});
  const User user({{"/good/first.gz", Server::redirect(remote)}});
  const test::Variable proxied("http_proxy", proxy.url("").c_str());
  CHECK(read_file(provide(tiny, {}) / "first.gz") == first);
  CHECK(proxy.requests() == 1);
}

TEST_CASE("a damaged file in the cache is downloaded again") {
  User user;
  const fs::path folder = provide(tiny, {});
  user.home.write(folder / "second.gz", gzip(idx({2}, {1, 1})));
  provide(tiny, {});
  CHECK(read_file(folder / "second.gz") == gzip(second));
  CHECK(user.server.requests() == 3);
}

TEST_CASE("what the progress callback throws ends the download") {
  const User user;
  const auto stop = [](const DownloadProgress&) { throw std::range_error("stop"); };
  CHECK_THROWS_AS(provide(tiny, {.progress = stop}), std::range_error);
  CHECK(user.home.file_count() == 0);
}

TEST_CASE("offline there is no request but the cache still serves") {
  const User user;
  const auto provide_offline = [] {
    const test::Variable offline("PERCEPTILE_OFFLINE", "1");
    return provide(tiny, {});
  };
  CHECK_THROWS_WITH(provide_offline(), mentions("PERCEPTILE_OFFLINE"));
  CHECK(user.server.requests() == 0);
  const fs::path folder = provide(tiny, {});
  CHECK(provide_offline() == folder);
}

TEST_CASE("PERCEPTILE_DATA comes before the cache and XDG_CACHE_HOME before HOME") {
  User user;
  const test::Variable data("PERCEPTILE_DATA", (user.home / "data").c_str());
  const test::Variable cache("XDG_CACHE_HOME", (user.home / "xdg").c_str());
  CHECK(provide(tiny, {}) == user.home / "xdg/perceptile/tiny");
  user.home.write("data/tiny/first.gz", first);
  CHECK(provide(tiny, {}) == user.home / "data/tiny");
}

TEST_CASE("real MNIST passes its checksums when it is served on loopback") {
  Server::Replies replies;
  for (const Published::File& file : published_mnist().files) {
    replies["/good/" + file.name] = Server::ok(read_file(test::real_data("mnist/" + file.name)));
  }
  const User user(replies);
  const Dataset mnist = load_dataset("mnist", {.mirrors = {user.server.url("/good")}});
  CHECK(mnist.train.count() == 60'000);
  CHECK(mnist.test.value().count() == 10'000);
  CHECK(user.server.requests() == 4);
}

TEST_CASE("real Fashion-MNIST is downloaded to its own folder and known by its content") {
  const fs::path packaged = "/usr/share/datasets/fashion-mnist";
  if (!fs::exists(packaged)) test::skip("the package dataset-fashion-mnist is not installed");
  Server::Replies replies;
  for (const Published::File& file : published_fashion_mnist().files) {
    replies["/good/" + file.name] = Server::ok(read_file(packaged / file.name));
  }
  const User user(replies);
  CHECK(load_dataset("fashion-mnist").class_names.at(7) == "Sneaker");
  fs::rename(user.home / ".cache/perceptile/fashion-mnist", user.home / "renamed");
  CHECK(load_dataset(user.home / "renamed/t10k-images-idx3-ubyte.gz").class_names.at(1) == "Trouser");
}

}  // namespace
}  // namespace perceptile
