// Many kernels through the gates.
#include <mutex>

#include "common/console.hpp"
#include "perceptile/error.hpp"
#include "reports.hpp"
#include "testbed/builtins.hpp"
#include "testbed/jobs.hpp"
#include "testbed/verify.hpp"

namespace perceptile::testbed {

std::vector<std::string> suite_sources(const std::string& folder) {
  std::vector<std::string> sources;
  if (folder.empty()) {
    for (const Builtin& builtin : builtins) sources.emplace_back(builtin.name);
    return sources;
  }
  if (!std::filesystem::is_directory(folder)) throw Error("'" + folder + "' is not a folder");
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() == ".cu") sources.push_back(entry.path().string());
  }
  if (sources.empty()) throw Error("'" + folder + "' holds no .cu file");
  std::ranges::sort(sources);
  return sources;
}

std::vector<Verdict> verify_all(const std::vector<std::string>& sources, const Options& options, int jobs) {
  std::vector<Verdict> verdicts(sources.size());
  std::mutex speaking;
  for_each_job(sources.size(), jobs, [&](std::size_t i) {
    verdicts[i] = verify(sources[i], options);
    const std::scoped_lock turn(speaking);
    app::say(std::string(name_of(verdicts[i].kind)) + " " + sources[i] + " (" +
             app::duration(verdicts[i].seconds) + ")");
  });
  return verdicts;
}

}  // namespace perceptile::testbed
