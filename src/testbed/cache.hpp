// Verified binaries, kept for `perceptile train --kernel`.
#pragma once

#include "testbed/verdict.hpp"

namespace perceptile::testbed {

struct Prepared {
  std::filesystem::path shared_object;  ///< empty unless the kernel has passed
  std::optional<Verdict> verdict;       ///< none if it had passed before
};

/// The very binary that has passed every gate but timing. It is built and verified anew when the source, a
/// header, the compiler, the architecture or this program's version has changed.
Prepared prepare(const std::string& file, Options options);

}  // namespace perceptile::testbed
