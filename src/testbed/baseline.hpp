// Speeds from an earlier run, as ratios to the peer that was timed beside them, so that they carry over to a
// busier or slower machine with the same card.
#pragma once

#include <filesystem>
#include <map>

#include "testbed/verdict.hpp"

namespace perceptile::testbed {

struct Baseline {
  struct Kernel {
    bool passed = false;
    std::string peer;
    std::map<std::string, Interval> ratios;  ///< of warm calls, by the case's name
  };

  std::string card;                       ///< "host" if there was none
  std::map<std::string, Kernel> kernels;  ///< by `key_of`

  /// A file's name without its folder.
  static std::string key_of(const Verdict& verdict);
  static Baseline of(const std::vector<Verdict>& verdicts, const Options& options);

  /// The file of `suite --save` and `--baseline`.
  static Baseline load(const std::filesystem::path& file);
  void save(const std::filesystem::path& file) const;
};

struct Change {
  enum class Kind : std::uint8_t { none, faster, slower, lost, not_compared };

  std::string kernel;
  Kind kind = Kind::none;
  std::optional<Interval> ratio{};  ///< today's time as a multiple of the saved one
  std::string detail{};

  [[nodiscard]] bool is_regression() const { return kind == Kind::slower || kind == Kind::lost; }
};

/// A kernel is slower if the interval of its geometric mean lies above 1, or that of one case above 1.25. It
/// is lost if it passed then and does not now.
std::vector<Change> compare(const Baseline& saved, const Baseline& now);

}  // namespace perceptile::testbed
