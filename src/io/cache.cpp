#include "io/cache.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <sstream>
#include <system_error>

#include "io/npy.hpp"
#include "io/sha256.hpp"
#include "model/content.hpp"
#include "perceptile/error.hpp"
#include "sys/http.hpp"
#include "util/files.hpp"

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

/// Describes what is wrong with the Content that `open` returns. Empty if it is the expected file.
template <typename Open>
std::string defect_in(const Published::File& file, Open open) try {
  Content content = open();
  read_array(content);  // throws an Error that says what else the server has sent
  content.head(0);
  Sha256 hash;
  std::uint64_t length = 0;
  std::array<std::byte, 1 << 16> chunk{};
  while (const std::size_t count = length <= file.length ? content.read(chunk) : 0) {
    hash.add(std::span(chunk).first(count));
    length += count;
  }
  const std::string digest = hash.finish();
  return digest == file.sha256 ? "" : fmt::format("its SHA-256 is {}, not {}", digest, file.sha256);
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
    const std::string failure = fmt::format("{}: {}", url, response.failure);
    if (options.note && mirror + 1 != mirrors.end())
      options.note(fmt::format("{}; trying the next mirror", failure));
    failures += "\n  " + failure;
  }
  throw Error(fmt::format("cannot download {}:{}", file.name, failures));
}

}  // namespace

Published published_mnist() {
  return {"mnist",
          {"https://storage.googleapis.com/cvdf-datasets/mnist/",
           "https://ossci-datasets.s3.amazonaws.com/mnist/"},
          {{"train-images-idx3-ubyte.gz", 47'040'016,
            "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db"},
           {"train-labels-idx1-ubyte.gz", 60'008,
            "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5"},
           {"t10k-images-idx3-ubyte.gz", 7'840'016,
            "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7"},
           {"t10k-labels-idx1-ubyte.gz", 10'008,
            "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2"}}};
}

Published published_fashion_mnist() {
  return {"fashion-mnist",
          {"https://storage.googleapis.com/tensorflow/tf-keras-datasets/"},
          {{"train-images-idx3-ubyte.gz", 47'040'016,
            "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888"},
           {"train-labels-idx1-ubyte.gz", 60'008,
            "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9"},
           {"t10k-images-idx3-ubyte.gz", 7'840'016,
            "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b"},
           {"t10k-labels-idx1-ubyte.gz", 10'008,
            "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34"}}};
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
      throw Error(
          fmt::format("cannot get {}: PERCEPTILE_OFFLINE forbids a download, and there is no copy in {} or "
                      "in the cache ({}: {})",
                      set.name, ((shared.empty() ? "$PERCEPTILE_DATA" : shared) / set.name).string(),
                      cached.string(), defect));
    }
    std::error_code error;
    fs::create_directories(folder, error);
    if (error)
      throw Error(fmt::format("cannot make the cache folder {}: {}", folder.string(), error.message()));
    write_atomically(cached, download(file, mirrors, options));
  }
  return folder;
}

}  // namespace perceptile
