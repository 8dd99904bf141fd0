#include "util/cgroup.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <locale>
#include <sstream>
#include <string>
#include <vector>

namespace perceptile {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> cgroup_lines(const fs::path& file) {
  std::ifstream stream(file);
  std::vector<std::string> lines;
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

bool lists_controller(const std::string& list, const std::string& controller) {
  return fmt::format(",{},", list).find(fmt::format(",{},", controller)) != std::string::npos;
}

/// mountinfo writes a space, a tab or a backslash in a path as a backslash and three octal digits.
std::string unescape_mount_path(std::string path) {
  for (std::size_t at = 0; (at = path.find('\\', at)) != std::string::npos; ++at)
    path.replace(at, 4, 1, static_cast<char>(std::stoi(path.substr(at + 1, 3), nullptr, 8)));
  return path;
}

/// The folders of this process's cgroup and of its visible ancestors, in the v1 hierarchy of `controller`,
/// or with none in that of v2.
std::vector<fs::path> cgroup_folders(const fs::path& root, const std::string& controller) {
  fs::path group;
  for (const std::string& line : cgroup_lines(root / "proc/self/cgroup")) {  // ID:CONTROLLERS:PATH
    const std::size_t first = line.find(':') + 1;
    const std::size_t last = line.find(':', first);
    if (lists_controller(line.substr(first, last - first), controller)) group = line.substr(last + 1);
  }
  std::vector<fs::path> folders;
  for (const std::string& line : cgroup_lines(root / "proc/self/mountinfo")) {
    std::string skipped;
    std::string mounted_group;
    std::string mount_point;
    std::string type;
    std::string options;
    std::istringstream fields(line);
    fields >> skipped >> skipped >> skipped >> mounted_group >> mount_point;
    while (fields >> skipped && skipped != "-") continue;
    fields >> type >> skipped >> options;
    if (controller.empty() ? type != "cgroup2" : type != "cgroup" || !lists_controller(options, controller))
      continue;
    // A container's mount may start at its own cgroup, and any mount may be of an unrelated one.
    const fs::path below = group.lexically_relative(unescape_mount_path(mounted_group));
    if (below.empty() || *below.begin() == "..") continue;
    folders.push_back(root / fs::path(unescape_mount_path(mount_point)).relative_path());
    for (const fs::path& name : below) folders.push_back(folders.back() / name);
  }
  return folders;
}

/// A missing file, v2's "max" and v1's -1 all mean no limit.
double next_limit(std::istream& text) {
  double limit = 0;
  text.imbue(std::locale::classic());
  return text >> limit && limit > 0 ? limit : HUGE_VAL;
}

/// The file's first number, or the one after the word `key`.
double limit_in(const fs::path& file, const std::string& key = "") {
  std::ifstream text(file);
  for (std::string word; word != key && text >> word;) continue;
  return next_limit(text);
}

}  // namespace

CgroupLimits read_cgroup_limits(const fs::path& root) {
  CgroupLimits limits;
  const auto limit_memory = [&](double bytes) { limits.memory_bytes = std::min(limits.memory_bytes, bytes); };
  const auto limit_cpus = [&](double quota, double period) {
    if (period < HUGE_VAL) limits.cpus = std::min(limits.cpus, quota / period);
  };
  for (const fs::path& folder : cgroup_folders(root, "")) {
    limit_memory(limit_in(folder / "memory.max"));
    std::ifstream bandwidth(folder / "cpu.max");
    const double quota = next_limit(bandwidth);
    limit_cpus(quota, next_limit(bandwidth));
  }
  for (const fs::path& folder : cgroup_folders(root, "memory")) {
    limit_memory(limit_in(folder / "memory.limit_in_bytes"));
    // This one counts the ancestors that a container cannot see.
    limit_memory(limit_in(folder / "memory.stat", "hierarchical_memory_limit"));
  }
  for (const fs::path& folder : cgroup_folders(root, "cpu"))
    limit_cpus(limit_in(folder / "cpu.cfs_quota_us"), limit_in(folder / "cpu.cfs_period_us"));
  return limits;
}

const CgroupLimits& cgroup_limits() {
  static const CgroupLimits limits = read_cgroup_limits("/");
  return limits;
}

}  // namespace perceptile
