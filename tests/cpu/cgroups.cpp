// Limits from cgroups, on copies of the files that the kernel shows.
#include <omp.h>

#include "support/catch.hpp"
#include "support/scratch.hpp"
#include "util/cores.hpp"
#include "util/files.hpp"

namespace perceptile::cpu {
namespace {

TEST_CASE("cgroups v2 give the tightest limits of any ancestor") {
  test::Scratch root;
  root.write("proc/self/cgroup", "0::/slurm/job_7/step_0/task:0\n");
  root.write("proc/self/mountinfo",
             "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
             "30 22 0:26 / /sys/fs/cgroup rw,nosuid shared:4 master:1 - cgroup2 cgroup2 rw,nsdelegate\n");
  const auto limit = [&](const std::string& group, const char* memory, const char* cpu) {
    root.write("sys/fs/cgroup/" + group + "/memory.max", memory);
    root.write("sys/fs/cgroup/" + group + "/cpu.max", cpu);
  };
  limit("slurm", "9000000000\n", "250000 100000\n");
  limit("slurm/job_7", "4000000000\n", "200000 50000\n");
  limit("slurm/job_7/step_0/task:0", "max\n", "max 100000\n");
  limit("slurm/job_8", "1000\n", "1000 100000\n");
  CHECK(read_cgroup_limits(root.path()).memory_bytes == 4e9);
  CHECK(read_cgroup_limits(root.path()).cpus == 2.5);

  limit("slurm/job_7/step_0/task:0", "1000000000\n", "50000 100000\n");
  CHECK(read_cgroup_limits(root.path()).memory_bytes == 1e9);
  CHECK(read_cgroup_limits(root.path()).cpus == 0.5);
}

TEST_CASE("cgroups v1 give each controller its own path and mount") {
  test::Scratch root;
  root.write("proc/self/cgroup", "5:cpu,cpuacct:/a/b\n4:memory:/job/step\n3:cpuset:/other\n0::/\n");
  root.write("proc/self/mountinfo",
             "31 30 0:27 / /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
             "32 30 0:28 / /cg/my\\040memory rw - cgroup cgroup rw,memory\n"
             "33 30 0:29 / /cg/unified rw - cgroup2 cgroup2 rw\n");
  root.write("cg/my memory/job/memory.limit_in_bytes", "2000000000\n");
  root.write("cg/my memory/job/step/memory.limit_in_bytes", "9223372036854771712\n");
  for (const auto& [group, quota] : {std::pair("a", "300000\n"), {"a/b", "-1\n"}, {"other", "1000\n"}}) {
    root.write(std::string("cg/cpu,cpuacct/") + group + "/cpu.cfs_quota_us", quota);
    root.write(std::string("cg/cpu,cpuacct/") + group + "/cpu.cfs_period_us", "100000\n");
  }
  CHECK(read_cgroup_limits(root.path()).memory_bytes == 2e9);
  CHECK(read_cgroup_limits(root.path()).cpus == 3);
}

TEST_CASE("a container's cgroup mount starts at its own group") {
  test::Scratch root;
  root.write("proc/self/cgroup", "4:memory:/docker/1f/inner\n");
  root.write("proc/self/mountinfo",
             "32 30 0:28 /docker/1f /cg ro - cgroup cgroup rw,memory\n"
             "33 30 0:28 /docker/2e /neighbour ro - cgroup cgroup rw,memory\n");
  root.write("neighbour/memory.limit_in_bytes", "1000\n");
  root.write("cg/inner/memory.limit_in_bytes", "3000000000\n");
  CHECK(read_cgroup_limits(root.path()).memory_bytes == 3e9);
  root.write("cg/memory.stat", "cache 5\nhierarchical_memory_limit 2000000000\nhierarchical_memsw_limit 7\n");
  CHECK(read_cgroup_limits(root.path()).memory_bytes == 2e9);
}

TEST_CASE("without cgroups there is no limit") {
  const test::Scratch root;
  CHECK(read_cgroup_limits(root.path()).memory_bytes == HUGE_VAL);
  CHECK(usable_cores(read_cgroup_limits(root.path())) == omp_get_num_procs());
}

TEST_CASE("a CPU quota bounds the threads that run and those that nobody asked for") {
  CHECK(usable_cores({.cpus = 0.5}) == 1);
  const std::string asked = environment("OMP_NUM_THREADS");
  const int offered = omp_get_max_threads();
  omp_set_num_threads(16);
  setenv("OMP_NUM_THREADS", "16", 1);
  CHECK(default_threads({.cpus = 2.5}) == 16);
  unsetenv("OMP_NUM_THREADS");
  CHECK(default_threads({.cpus = 2.5}) == 3);
  CHECK(default_threads({}) == 16);
  omp_set_num_threads(offered);
  if (!asked.empty()) setenv("OMP_NUM_THREADS", asked.c_str(), 1);
}

}  // namespace
}  // namespace perceptile::cpu
