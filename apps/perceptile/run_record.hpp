// run.json: what the program knows of a run and the library does not. docs/report.md describes it.
#pragma once

#include <array>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "model/names.hpp"
#include "perceptile/pictures.hpp"

namespace perceptile::app {

inline constexpr auto framing_names = std::to_array<Named<Framing::Kind>>({
    {"strokes", Framing::Kind::strokes},
    {"object", Framing::Kind::object},
    {"plain", Framing::Kind::plain},
    {"whole", Framing::Kind::whole},
});

struct RunRecord {
  std::vector<std::string> arguments;  ///< those after `train` that shape the run
  std::string directory;               ///< where they were typed
  std::vector<std::string> devices;    ///< each one that has trained, in order
  std::size_t train_count = 0;
  std::string train_digest;
  std::string test_digest;         ///< empty without a test split
  std::optional<Framing> framing;  ///< of the training images; a table has none

  static std::filesystem::path file_in(const std::filesystem::path& folder) { return folder / "run.json"; }
  /// Nothing if the folder has no record. Throws an Error if it has one that cannot be read.
  static std::optional<RunRecord> load(const std::filesystem::path& folder);
  void save(const std::filesystem::path& folder) const;
};

}  // namespace perceptile::app
