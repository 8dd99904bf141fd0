// Takes one function from its text to an outcome for each of its translations. The compiler tries first, then
// the model if there is one, and the Tester verifies whatever they produce.
#pragma once

#include <optional>

#include "translate/compiler/compiler.hpp"
#include "translate/llm/conversation.hpp"
#include "translate/problems.hpp"
#include "translate/tester/tester.hpp"

namespace perceptile::translate {

/// Perceptile's headers, unpacked for as long as this object lives, because the reference loops include them.
class EmbeddedHeaders {
 public:
  EmbeddedHeaders();

  [[nodiscard]] std::vector<std::filesystem::path> include_folders() const;

 private:
  TemporaryFolder folder_;
};

struct Settings {
  testbed::Options options;
  std::string operation;       ///< if set, the translation gets this operation's ABI descriptor
  bool is_strict = false;      ///< every translation must be right on irregular inputs too
  Style style = Style::tuned;  ///< of the compiler's translations
  std::vector<std::filesystem::path> include_folders;

  Endpoint endpoint;
  bool skips_compiler = false;
  int samples = 1, repairs = 2, extra_inputs = 5;
  bool wants_all_samples = false;  ///< the model goes on after a sample is verified
  std::uint32_t round = 0;         ///< mixed into the model's seed, so that each round samples anew
  std::vector<Exchange> translation_examples, input_examples;

  [[nodiscard]] bool has_model() const { return !endpoint.url.empty(); }
};

/// Who wrote a translation. A candidate is one that the caller supplied.
enum class Translator : std::uint8_t { none, compiler, model, candidate };

/// The name of `none` is empty.
std::string_view name_of(Translator translator);

struct Attempt {
  std::string label;
  std::string function{};
  Translator translator = Translator::none;
  std::string code{};         ///< as the translator wrote it
  std::string translation{};  ///< that, as a file that compiles
  Outcome outcome{};
  bool is_bad_input = false;   ///< the function does not parse, or cannot be an oracle
  bool is_unanswered = false;  ///< the model's endpoint failed
  std::vector<std::string> notes{};
  std::optional<testbed::function::Bundle> bundle{};  ///< only verified CUDA has one
  /// The model's two tasks: the request for each, and what was kept of the answer.
  Exchange translated{}, tested{};
  Exchange reversed{};  ///< for verified CUDA, the task of translating it back

  [[nodiscard]] bool is(Outcome::Status status) const { return outcome.status == status; }
  [[nodiscard]] bool is_verified() const { return is(Outcome::Status::verified); }
};

/// Returns an attempt for each of the problem's samples, or for each that the model makes in its place.
std::vector<Attempt> attempt(const Problem& problem, const Settings& settings);

/// The files of one translation. Only `source` is required.
struct FileRequest {
  std::filesystem::path source;
  std::string function;
  std::filesystem::path candidate;
  std::filesystem::path out;  ///< a bundle's folder, or the file for a translation into C++
};

/// Returns the last attempt, which it writes to `request.out` if it is verified. A destination that cannot be
/// written is an Error before any work is done.
Attempt translate_file(const FileRequest& request, const Settings& settings);

}  // namespace perceptile::translate
