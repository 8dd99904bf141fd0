#include "testbed/build/compiler_flags.hpp"

#include <fmt/format.h>

#include <optional>

#include "perceptile/error.hpp"

namespace perceptile::testbed {

CompilerFlags CompilerFlags::parse(std::span<const std::string> words, const std::filesystem::path& folder) {
  constexpr int standard_of_nvcc = 17;
  CompilerFlags flags{standard_of_nvcc};
  const auto path = [&](const std::string& name) {
    return std::filesystem::absolute(folder / name).string();
  };
  for (auto word = words.begin(); word != words.end(); ++word) {
    // nvcc takes a value after "=", as the next word, or joined to a name of one letter.
    const auto value_of = [&](std::string_view brief, std::string_view whole) -> std::optional<std::string> {
      for (const std::string_view name : {brief, whole}) {
        if (*word == name && word + 1 == words.end())
          throw Error(fmt::format("the compiler flag {} needs a value", name));
        if (*word == name) return *++word;
        if (!word->starts_with(name)) continue;
        if ((*word)[name.size()] == '=') return word->substr(name.size() + 1);
        if (name.size() == 2) return word->substr(2);
      }
      return {};
    };
    std::vector<std::string>& shared = flags.for_preprocessor;
    if (const auto standard = value_of("-std", "--std")) {
      flags.standard = standard->ends_with("20") ? 20 : standard->ends_with("23") ? 23 : standard_of_nvcc;
    } else if (const auto defined = value_of("-D", "--define-macro")) {
      shared.push_back("-D" + *defined);
    } else if (const auto undefined = value_of("-U", "--undefine-macro")) {
      shared.push_back("-U" + *undefined);
    } else if (const auto headers = value_of("-I", "--include-path")) {
      shared.push_back("-I" + path(*headers));
    } else if (const auto system = value_of("-isystem", "--system-include")) {
      shared.push_back("-I" + path(*system));  // the shim leaves a system header's CUDA as it is
    } else if (const auto header = value_of("-include", "--pre-include")) {
      shared.insert(shared.end(), {"-include", path(*header)});
    } else if (const auto libraries = value_of("-L", "--library-path")) {
      flags.for_nvcc.insert(flags.for_nvcc.end(),
                            {"-L" + path(*libraries), "-Xlinker=-rpath," + path(*libraries)});
    } else {
      const std::string_view name =
          std::string_view(*word).substr(std::min(word->find_first_not_of('-'), word->size()));
      for (const std::string_view opening : {"arch", "gencode", "gpu-architecture", "generate-code"})
        flags.names_architecture |= word->starts_with('-') && name.starts_with(opening);
      flags.names_optimization |= word->starts_with("-O") || word->starts_with("--optimize");
      flags.has_fast_math |= name == "use_fast_math";
      flags.for_nvcc.push_back(*word);
    }
  }
  return flags;
}

}  // namespace perceptile::testbed
