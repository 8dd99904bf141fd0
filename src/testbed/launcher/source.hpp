// Finds the launcher and the reference in files as they are published.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "shim/declarations.hpp"

namespace perceptile::testbed::launcher {

struct Signature {
  struct Parameter {
    std::string name;
    std::string type;  ///< of the value or the elements, as the source spells it
    bool is_array = false, is_reference = false;
    std::string default_value{};
  };

  std::string name;    ///< with its namespaces
  std::string callee;  ///< that, with a template's arguments
  std::vector<Parameter> parameters{};
  std::string result{};  ///< its type; empty for void and cudaError_t
  std::vector<std::string> template_types{};
  std::size_t end = 0;  ///< the offset of the text after its body
  /// The type of a pointer to it. It is set only if a kernel template has the same name, which prevents
  /// deduction.
  std::string pointer_type{};
};

class Source {
 public:
  explicit Source(std::string preprocessed);
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  /// With no name, the only one that fits. Throws an Error that lists the choices.
  Signature launcher(const std::string& name);
  Signature reference(const std::string& name);

  /// The words of all that a function needs.
  std::set<std::string, std::less<>> words_of(const Signature& function);
  /// The numbers in it, as `shim::constants_in` gives them.
  std::vector<double> constants_of(const Signature& function) const;

  /// Whether any of it casts a pointer to an integer, as a test of alignment does.
  bool looks_at_addresses(const Signature& function);

 private:
  [[nodiscard]] bool launches(const shim::Declaration& function);
  Signature choose(const std::string& name, bool is_launcher);
  Signature signature_of(const shim::Declaration& function, const std::string& arguments, const char* real);

  std::string text_;
  shim::Tokens tokens_;
  std::vector<shim::Declaration> declarations_;
};

}  // namespace perceptile::testbed::launcher
