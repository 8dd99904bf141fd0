// The user's reference, built in double precision and run in a worker.
#pragma once

#include <memory>

#include "testbed/build/builder.hpp"
#include "testbed/launcher/messages.hpp"
#include "testbed/launcher/source.hpp"
#include "testbed/verdict.hpp"
#include "testbed/worker/worker.hpp"

namespace perceptile::testbed::launcher {

class Reference {
 public:
  /// A file whose name ends in .c is C. With no `function` it takes the only one that fits. Throws an Error.
  Reference(const PublishedFile& file, const std::string& function, const Options& options);

  [[nodiscard]] const Signature& signature() const { return signature_; }
  /// Of its parameters, and then of its result if it has one.
  [[nodiscard]] const std::vector<Scalar>& types() const { return types_; }

  /// If the reference ends the worker, that is its fault on this input.
  Evaluated evaluate(std::vector<Argument> arguments, std::int64_t max_accesses,
                     Perturbation perturbation = {});

 private:
  Signature signature_;
  std::vector<Scalar> types_;
  std::unique_ptr<Builder> builder_;
  std::string shared_object_;
  WorkerSetup setup_;
  std::unique_ptr<Worker> worker_;
};

}  // namespace perceptile::testbed::launcher
