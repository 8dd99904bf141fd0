#include "data/io/cache.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <sstream>
#include <system_error>

#include "data/array.hpp"
#include "data/content.hpp"
#include "data/io/http.hpp"
#include "model/crc32.hpp"
#include "model/files.hpp"
#include "perceptile/error.hpp"

namespace perceptile {
namespace {

namespace fs = std::filesystem;

bool offline() {
  const std::string value = environment("PERCEPTILE_OFFLINE");
  return !value.empty() && value != "0";
}

std::vector<std::string> mirrors_for(const Published& set, const LoadOptions& options) {
  if (!options.mirrors.empty()) return options.mirrors;
  std::istringstream list(environment("PERCEPTILE_MIRRORS"));
  const std::vector<std::string> listed(std::istream_iterator<std::string>{list}, {});
  return listed.empty() ? set.mirrors : listed;
}

/// What is wrong with the Content that `open` returns, or nothing.
template <typename Open>
std::string defect_in(const Published::File& file, Open open) try {
  Content content = open();
  const Array says_what_else_it_is(content);
  content.head(0);
  Crc32 crc;
  std::uint64_t length = 0;
  std::array<std::byte, 1 << 16> chunk{};
  while (const std::size_t count = length <= file.length ? content.read(chunk) : 0) {
    crc.add(std::span(chunk).first(count));
    length += count;
  }
  if (length == file.length && crc.hex() == file.crc32) return {};
  return "its checksum is " + crc.hex() + ", not " + file.crc32;
} catch (const Error& error) {
  return error.what();
}

/// Moves the mirror that worked to the front, so that one that is down is waited for only once.
std::string download(const Published::File& file, std::vector<std::string>& mirrors,
                     const LoadOptions& options) {
  const std::size_t limit = file.length + file.length / 100 + 4096;  // gzip may grow what it cannot pack
  std::string failures;
  for (auto mirror = mirrors.begin(); mirror != mirrors.end(); ++mirror) {
    const std::string url = *mirror + (mirror->ends_with('/') ? "" : "/") + file.name;
    Response response = http_get(url, limit, options.progress);
    if (response.failure.empty())
      response.failure = defect_in(file, [&] { return Content(url, response.body); });
    if (response.failure.empty()) {
      std::rotate(mirrors.begin(), mirror, mirror + 1);
      return std::move(response.body);
    }
    const std::string failure = url + ": " + response.failure;
    if (options.note && mirror + 1 != mirrors.end()) options.note(failure + "; trying the next mirror");
    failures += "\n  " + failure;
  }
  throw Error("cannot download " + file.name + ":" + failures);
}

}  // namespace

Published published_mnist() {
  return {"mnist",
          {"https://storage.googleapis.com/cvdf-datasets/mnist/",
           "https://ossci-datasets.s3.amazonaws.com/mnist/"},
          {{"train-images-idx3-ubyte.gz", 47'040'016, "e9f4d8b3"},
           {"train-labels-idx1-ubyte.gz", 60'008, "e0cb4ad2"},
           {"t10k-images-idx3-ubyte.gz", 7'840'016, "91373bdf"},
           {"t10k-labels-idx1-ubyte.gz", 10'008, "4ab9eff9"}}};
}

Published published_fashion_mnist() {
  return {"fashion-mnist",
          {"https://storage.googleapis.com/tensorflow/tf-keras-datasets/"},
          {{"train-images-idx3-ubyte.gz", 47'040'016, "b4f29f28"},
           {"train-labels-idx1-ubyte.gz", 60'008, "741a4657"},
           {"t10k-images-idx3-ubyte.gz", 7'840'016, "678fe0b1"},
           {"t10k-labels-idx1-ubyte.gz", 10'008, "80142c1f"}}};
}

fs::path provide(const Published& set, const LoadOptions& options) {
  const fs::path shared = environment("PERCEPTILE_DATA");
  if (!shared.empty() && fs::is_directory(shared / set.name)) return shared / set.name;

  fs::path folder = cache_folder() / set.name;
  std::vector<std::string> mirrors = mirrors_for(set, options);
  for (const Published::File& file : set.files) {
    const fs::path cached = folder / file.name;
    const std::string defect =
        fs::exists(cached) ? defect_in(file, [&] { return Content(cached); }) : "not there";
    if (defect.empty()) continue;
    if (offline()) {
      throw Error("cannot get " + set.name +
                  ": PERCEPTILE_OFFLINE forbids a download, and there is no copy in " +
                  ((shared.empty() ? "$PERCEPTILE_DATA" : shared) / set.name).string() +
                  " or in the cache (" + cached.string() + ": " + defect + ")");
    }
    std::error_code error;
    fs::create_directories(folder, error);
    if (error) throw Error("cannot make the cache folder " + folder.string() + ": " + error.message());
    write_atomically(cached, download(file, mirrors, options));
  }
  return folder;
}

}  // namespace perceptile
