#include "voters.hpp"

#include <fmt/format.h>

#include <cstdint>
#include <filesystem>
#include <utility>

#include "members_summary.hpp"
#include "numbers.hpp"
#include "util/files.hpp"

namespace perceptile::app {
namespace {

Averaging averaging_of(const VoterFlags& flags) {
  Averaging averaging;
  if (flags.average) averaging.count = parse_number<int>("--average", *flags.average);
  if (averaging.count < 0) throw Error(fmt::format("--average must be at least 0, not {}", averaging.count));
  if (flags.seed) averaging.seed = parse_number<std::uint64_t>("--seed", *flags.seed);
  return averaging;
}

}  // namespace

Voters load_voters(const VoterFlags& flags) {
  const Averaging averaging = averaging_of(flags);
  std::vector<std::string> files;
  for (const std::string& path : flags.models) {
    std::error_code left_to_load;
    const std::vector<std::string> found =
        std::filesystem::is_directory(path, left_to_load) ? summarised_models(path) : std::vector{path};
    files.insert(files.end(), found.begin(), found.end());
  }
  Committee committee(Model::load(files.at(0)));
  for (std::size_t i = 1; i < files.size(); ++i) {
    Model model = Model::load(files[i]);
    naming(files[i], [&] { committee.add(std::move(model)); });
  }
  if (averaging.count > 0 && !committee.members().front().features().empty())
    throw Error("--average: the model takes the rows of a table, which cannot be deformed");
  return {std::move(files), averaging, std::move(committee)};
}

}  // namespace perceptile::app
