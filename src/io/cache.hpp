// Data sets that are known by name, and the folders that they are kept in.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "perceptile/io.hpp"

namespace perceptile {

struct Published {
  /// The length and the digest are of the unpacked content, since mirrors differ in how they pack it.
  struct File {
    std::string name;
    std::uint64_t length;
    std::string sha256;
  };

  std::string name;
  std::vector<std::string> mirrors;
  std::vector<File> files;
};

Published published_mnist();
Published published_fashion_mnist();

/// The folder to read `set` from: $PERCEPTILE_DATA/NAME if it exists, or else the one in the user's cache,
/// after downloading each file that is missing from it or damaged.
std::filesystem::path provide(const Published& set, const LoadOptions& options);

}  // namespace perceptile
