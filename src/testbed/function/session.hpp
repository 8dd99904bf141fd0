// A translation that is built, and a worker that has loaded it.
#pragma once

#include "testbed/function/entry.hpp"
#include "testbed/function/expectation.hpp"
#include "testbed/sanitizers.hpp"
#include "testbed/verdict.hpp"

namespace perceptile::testbed::function {

class Session {
 public:
  /// `environment` is the worker's, as NAME=value. With a `gpu`, the session takes a turn on it for each
  /// call, and none for its work on the host. Only `start` is left to the caller's turn.
  Session(WorkerSetup setup, std::vector<std::string> environment, std::string shared_object, Entry entry,
          std::optional<Gpu> gpu = {});

  /// Starts a worker, unless one is running. Throws a BuildFailure or NeedsGpu if the translation does not
  /// load.
  void start();
  void stop() { worker_.reset(); }

  struct Outcome {
    bool is_conclusive = false;  ///< the bounds were tight enough for agreement to mean something
    Invoked invoked;             ///< without its images
  };
  /// Calls the translation on one case, and compares. Throws a Rejection that names the input.
  Outcome check(Expectation& expectation, const std::function<void(Invoke&)>& adjust = {});
  /// On the shim, the blocks of each launch if a whole-number parameter had this value. Empty if that is
  /// unknown.
  std::vector<std::uint64_t> grids_with(const Expectation& expectation, std::size_t parameter,
                                        std::int64_t value);
  /// Checks and times a large case, beside a copy that moves as many bytes.
  Bandwidth time(Expectation& expectation);

  /// Runs the smaller of the cases again, in fresh workers: on a GPU under compute-sanitizer, and on the host
  /// under the shim's checks. Arrays that the function only writes start uninitialised, for initcheck. Throws
  /// a Rejection, or returns why a tool could not run.
  [[nodiscard]] std::optional<std::string> sanitize(const std::vector<Expectation*>& cases) const;

 private:
  [[nodiscard]] Invoke stage(const Expectation& expectation) const;
  void load(Worker& worker) const;

  WorkerSetup setup_;
  std::vector<std::string> environment_;
  std::string shared_object_;
  Entry entry_;
  std::optional<Gpu> gpu_;
  std::unique_ptr<Worker> worker_;
};

}  // namespace perceptile::testbed::function
