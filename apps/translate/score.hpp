// Many functions, and the figures by which translators are compared.
#pragma once

#include <map>

#include "attempt.hpp"

namespace perceptile::translate {

struct BadLine {
  std::int64_t line;
  std::string reason;
};

struct Problems {
  std::vector<Problem> list;  ///< lines with the same function are samples of one
  std::vector<BadLine> bad_lines;
};

/// A folder of sources, or a file whose lines are JSON records or whole functions.
Problems read_problems(const std::filesystem::path& path);
/// A file of C, C++ or CUDA.
std::string read_code(const std::filesystem::path& file);

struct Score {
  std::vector<Attempt> attempts;
  std::vector<BadLine> bad_lines;
  /// Of samples. A bad line counts as one that is refused.
  std::int64_t total = 0, compiled = 0, verified = 0, serial = 0, refused = 0, wrong = 0;
  std::int64_t parallel = 0;  ///< the verified ones that are CUDA
  /// By k, the chance that one of k samples of a function is verified.
  std::map<int, double> pass_at{};
};

/// Works on `jobs` functions at a time, and says each verdict as it comes.
Score score(const Problems& problems, const Settings& settings, int jobs);

}  // namespace perceptile::translate
