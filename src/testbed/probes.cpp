#include "testbed/probes.hpp"

#include <fmt/ranges.h>

#include <set>

namespace perceptile::testbed {
namespace {

bool holds(const Probes& probes, const Builder::Probe& probe) {
  return std::ranges::count(probes, probe.offset, &Builder::Probe::offset) > 0;
}

}  // namespace

Probes unreached_in(Worker& worker, const std::string& shared_object, Probes probes) {
  ReadProbes question{shared_object};
  for (const Builder::Probe& probe : probes) question.offsets.push_back(probe.offset);
  const Bytes flags = worker.ask(question);
  if (flags.size() != probes.size()) throw garbled_answer();
  Probes left;
  for (std::size_t i = 0; i < flags.size(); ++i) {
    if (flags[i] == std::byte{0}) left.push_back(std::move(probes[i]));
  }
  return left;
}

Probes launches_beyond(Probes within, const Probes& beyond) {
  std::erase_if(within, [&](const Builder::Probe& probe) {
    return probe.kind != shim::Probe::Kind::launch || holds(beyond, probe);
  });
  return within;
}

Probes without_launches(Probes unreached, const Probes& launches) {
  if (std::erase_if(unreached, [&](const Builder::Probe& probe) { return holds(launches, probe); }) > 0)
    std::erase_if(unreached,
                  [](const Builder::Probe& probe) { return probe.kind == shim::Probe::Kind::kernel; });
  return unreached;
}

std::vector<std::string> lines_of(const Probes& probes, bool with_ours) {
  constexpr std::string_view beside = "beside/";
  std::set<std::pair<std::string, int>> places;
  for (const Builder::Probe& probe : probes) {
    const std::string& file = probe.file;
    if (!with_ours && (file.starts_with("include/") || file.starts_with("kernels/"))) continue;
    places.emplace(
        std::filesystem::path(file.substr(file.starts_with(beside) ? beside.size() : 0)).lexically_normal(),
        probe.line);
  }
  std::vector<std::string> lines;
  lines.reserve(places.size());
  for (const auto& [file, line] : places) lines.push_back(fmt::format("{}:{}", file, line));
  return lines;
}

std::string launches_among(const Probes& probes) {
  std::set<std::string> names;
  for (const Builder::Probe& probe : probes) {
    if (probe.kind == shim::Probe::Kind::branch) continue;
    names.insert(
        fmt::format("{} {} ({}:{})", probe.kind == shim::Probe::Kind::kernel ? "the kernel" : "a launch in",
                    probe.function, std::filesystem::path(probe.file).filename().string(), probe.line));
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

std::string coverage_detail(const std::vector<std::string>& unreached_lines) {
  const std::size_t count = unreached_lines.size();
  return count == 0 ? "every launch and every branch ran"
                    : fmt::format("every launch ran; {} {} a branch that did not", count,
                                  count == 1 ? "line has" : "lines have");
}

}  // namespace perceptile::testbed
