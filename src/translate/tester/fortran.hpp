// Makes a Fortran procedure an oracle. gfortran reports its signature, and builds it with the oracle's
// instrumentation.
#pragma once

#include "testbed/function/oracle.hpp"

namespace perceptile::translate {

class Fortran {
 public:
  /// `procedure` may be empty if just one is called by no other. Throws a Refusal.
  Fortran(const std::string& text, const std::filesystem::path& file, const std::string& procedure,
          std::int64_t memory_bytes);

  /// Its source is C++ that calls into `object`. A scalar that the procedure may set is a pointer.
  [[nodiscard]] const testbed::function::Function& function() const { return function_; }
  [[nodiscard]] std::filesystem::path object() const { return folder_.path() / "fortran.o"; }
  /// What a translation must define.
  [[nodiscard]] const std::string& declaration() const { return declaration_; }

 private:
  TemporaryFolder folder_;
  testbed::function::Function function_;
  std::string declaration_;
};

}  // namespace perceptile::translate
