// Every candidate of a search, in a folder that survives a kill. docs/reference/optimize.md gives the format.
#pragma once

#include <map>

#include "testbed/verdict.hpp"
#include "util/file_lock.hpp"

namespace perceptile::testbed::search {

struct Candidate {
  enum class State : std::uint8_t { queued, verified, rejected, no_kernel };

  int number = 0;  ///< 0 is the kernel that the search starts from
  std::string proposer{};
  std::vector<int> parents{};
  std::string text{};
  std::string settings{};

  State state = State::queued;
  std::string gate{}, reason{};  ///< of a rejection
  std::uint32_t seed = 0;
  double microseconds = 0;
  std::optional<Interval> to_builtin{};  ///< its time over the built-in kernel's, so that clock drift cancels
  std::optional<Resources> resources{};
  /// By topic: whether a model thought that it would pass, and whether it did.
  std::map<std::string, bool> predicted{}, found{};
};

std::string_view name_of(Candidate::State state);

/// A KernelBench or robust-kbench task, as the proposers see it.
struct TorchTask {
  std::string source;     ///< of the reference, in Python
  std::string entry;      ///< what a solution defines: ModelNew, forward or backward
  std::string extension;  ///< of a solution's file
};

/// What must stay the same for a search to go on.
struct Objective {
  std::string operation;  ///< or the arguments that check a launcher or a PyTorch task
  std::vector<perceptile_dims> shapes;
  std::string card;  ///< "host" without one
  bool is_launcher = false;
  std::optional<TorchTask> torch_task{};
};

class Archive {
 public:
  /// Starts a search in a new or empty folder, or opens the same one. Throws an Error otherwise. `start` is
  /// empty if the first kernel is still to be written.
  Archive(const std::filesystem::path& folder, Objective wanted, const std::string& start);

  const Objective objective;
  double seconds = 0;  ///< spent so far; it is saved with each candidate

  [[nodiscard]] const std::map<int, Candidate>& all() const { return candidates_; }
  /// The fastest first. Where nothing is timed, the newest.
  [[nodiscard]] std::vector<const Candidate*> verified() const;
  [[nodiscard]] const Candidate* with_text(const std::string& text) const;
  [[nodiscard]] std::filesystem::path file_of(int number) const;
  [[nodiscard]] std::filesystem::path winners_file() const { return folder_ / ("best" + extension()); }
  /// For an outside proposer, which is to write candidate `number`.
  [[nodiscard]] std::string json_for(int number) const;

  /// Adds it, or replaces the one of its number.
  void save(const Candidate& candidate);

 private:
  [[nodiscard]] std::string extension() const {
    return objective.torch_task ? objective.torch_task->extension : ".cu";
  }
  void load(const std::string& start);
  void save_header() const;

  std::filesystem::path folder_;
  FolderLock lock_;
  std::map<int, Candidate> candidates_;
};

}  // namespace perceptile::testbed::search
