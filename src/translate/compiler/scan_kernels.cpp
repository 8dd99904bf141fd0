// A scan in two passes. The first composes the effects of each block's share of the iterations. The second
// gives each iteration the values that it starts with, and runs it.
#include <fmt/format.h>

#include "translate/compiler/flow.hpp"
#include "translate/compiler/kernels.hpp"

namespace perceptile::translate::compiler {

namespace {

Expr per_thread() { return verbatim("scanned_per_thread", int_type()); }

Expr threads() { return verbatim("threads_per_block", int_type()); }

/// Kahan's sum stands for its variable less the compensation.
Expr value_of(const Scan& scan) {
  return scan.compensation != nullptr ? binary(use(scan.variable), "-", use(scan.compensation))
                                      : use(scan.variable);
}

}  // namespace

Statement KernelBuilder::summarise(const Job& job) {
  const Summary& summary = job.nest.summary;
  Block slice = summary.body;
  const Var iteration = iteration_of(*job.loop.bounds, slice);
  Block body = job.space.on_device;
  append(body,
         {closure("effect_of", {iteration}, slice),
          evaluate(call("summarise_blocks", {},
                        {uncast(job.space.items), summary.none, verbatim("effect_of", {}), job.effects}))});
  Function& kernel = define("_summarise", body, job.predicates);
  kernel.note = fmt::format(
      "Line {}: the threads share the loop over {}, to find what each block's iterations do to {}.",
      job.loop.line, job.loop.bounds->counter->name, job.nest.scans[0].variable->name);
  kernel.parallelism = job.nest.parallelism();
  kernel.only_reduces = true;
  return launch_of(kernel, blocks_for(job, per_thread(), true), threads());
}

Block KernelBuilder::scanned(const Job& job, Block each) {
  const std::vector<Scan>& scans = job.nest.scans;
  const Summary& summary = job.nest.summary;
  const Expr before = use(program_.declare("before", summary.none->type));
  Block body;
  for (std::size_t number = 0; number < scans.size(); ++number) {
    const Scan& scan = scans[number];
    const Expr start = use(program_.declare(scan.variable->name + "_start", scan.variable->type));
    body.push_back(assign(start, value_of(scan)));
    each.insert(each.begin(),
                assign(use(scan.variable), Summary::applied(before, number, scans.size(), start)));
    if (scan.compensation != nullptr)
      each.insert(each.begin(), assign(use(scan.compensation), real_number(0, start->type)));
  }
  Block slice = summary.body;
  const Var summarised = iteration_of(*job.loop.bounds, slice);
  const Var iteration = iteration_of(*job.loop.bounds, each);
  append(body, {closure("effect_of", {summarised}, slice),
                closure("run_iteration", {iteration, variable_of(before)}, each),
                evaluate(call("scan_items", {},
                              {uncast(job.space.items), summary.none, verbatim("effect_of", {}),
                               verbatim("run_iteration", {}), job.effects}))});
  return body;
}

Block KernelBuilder::launch_scan(const Job& job, const Variables& after) {
  const Nest& nest = job.nest;
  Block launches;
  if (nest.stores || !nest.reductions.empty() || !nest.flags.empty()) {
    const Function& kernel =
        define_work("_scan", scanned(job, work_of(job, true)), job, "A scan gives each iteration its start.");
    launches.push_back(launch_of(kernel, blocks_for(job, per_thread(), true), threads()));
  }
  const Expr overall = use(program_.declare("overall", nest.summary.none->type));
  Block ends = {assign(overall, call("effect_of_all", overall->type, {job.effects}))};
  for (std::size_t number = 0; number < nest.scans.size(); ++number) {
    const Scan& scan = nest.scans[number];
    ends.push_back(
        assign(use(scan.variable), Summary::applied(overall, number, nest.scans.size(), value_of(scan))));
  }
  append(launches, serial(ends, after, job.predicates, ""));
  return launches;
}

}  // namespace perceptile::translate::compiler
