// The gate that asks whether the kernel's code has run, and tries what has not.
#include "testbed/operation/gates/single_calls.hpp"
#include "testbed/probes.hpp"

namespace perceptile::testbed::gates {
namespace {

/// Each number in the source, and the next, as one size at a time and as all of them.
std::vector<Case> cases_from_constants(KernelUnderTest& subject) {
  const Operation& operation = subject.operation();
  std::vector<Size> sizes;
  for (const std::int64_t constant : sizes_among(subject.constants(), 70'000)) {
    for (const std::int64_t size : {constant, constant + 1}) {
      if (operation.id == PERCEPTILE_DEFORM) {
        if (size <= 128)
          sizes.insert(sizes.end(), {{size, 35, 35}, {2, size * size, 35}, {2, 35, size * size}});
        continue;
      }
      sizes.insert(sizes.end(), {{size, 5, 3}, {3, size, 5}});
      if (operation.id != PERCEPTILE_LOSS || size <= 4099) sizes.push_back({5, 3, size});
      if (size <= 129) sizes.push_back({size, size, size});
    }
  }
  CaseList list{subject};
  list.add(fit(subject, sizes, operation.variants, Variants::in_turn), Values::both_signs, Spacing::dense);
  return list.cases;
}

/// With a size of 1 nothing is summed and no index is multiplied.
std::string axis_left_at_one(KernelUnderTest& subject) {
  const std::vector<perceptile_dims> tried = subject.sizes(true);
  for (std::size_t i = 0; i < axes.size() && !tried.empty(); ++i) {
    if (std::ranges::max(tried, {}, axes.at(i)).*axes.at(i) != 1) continue;
    for (perceptile_dims dims = tried.back(); dims.*axes.at(i) < INT32_MAX;) {
      dims.*axes.at(i) *= 2;
      if (shape_of(subject, dims))
        return fmt::format("it supports {}, but no case that could be run has more than 1 of its {}",
                           subject.operation().describe(dims), std::array{"rows", "inputs", "outputs"}.at(i));
    }
  }
  return "";
}

class CoverageCheck {
 public:
  explicit CoverageCheck(KernelUnderTest& subject)
      : subject_(subject), shim_(subject.on_shim()), why_no_shim_(subject.why_no_shim()) {}

  Finding run() {
    if (subject_.on_gpu() || !subject_.options.asks_for("rounding")) with_shim([&] { rounding(*shim_); });
    CaseList costly{subject_};
    costly.add_routed(subject_.routes().costly, Values::both_signs);
    try_cases(costly.cases);
    try_large_routes();
    const bool is_builtin = find_builtin(subject_.source).second != nullptr;
    Probes unreached;
    with_shim([&] { unreached = shim_->unreached(); });
    if (shim_ == nullptr || !lines_of(unreached, is_builtin).empty())
      try_cases(cases_from_constants(subject_));
    with_shim([&] { unreached = shim_->unreached(); });

    subject_.untried = axis_left_at_one(subject_);
    if (shim_ == nullptr)
      return not_run(subject_.untried.empty() ? "only the host shim can measure it, and there " + why_no_shim_
                                              : subject_.untried);
    check_huge_calls(*shim_);
    const std::vector<std::string>& lines = subject_.unreached_lines.emplace(lines_of(unreached, is_builtin));
    if (!subject_.routes().failure.empty()) subject_.untried = subject_.routes().failure;
    if (const std::string launches = launches_among(without_launches(unreached, subject_.routes().forbidden));
        !launches.empty())
      subject_.untried = "no case reached " + launches;
    if (!subject_.untried.empty()) return not_run(subject_.untried);
    return {true, launches_among(unreached).empty() ? coverage_detail(lines)
                                                    : "every launch that the ABI allows ran"};
  }

 private:
  void with_shim(const std::function<void()>& step) try {
    if (shim_ != nullptr) step();
  } catch (const Rejection& rejection) {
    if (!subject_.on_gpu() || holds_on_gpu(rejection.cause)) throw;
    shim_ = nullptr;
    why_no_shim_ = rejection.detail;
  }

  void try_cases(const std::vector<Case>& cases, Call::Mode mode = Call::Mode::plain) {
    if (subject_.on_gpu()) check_values(subject_, cases, mode);
    with_shim([&] { check_values(*shim_, cases, mode); });
  }

  /// The memory gate has not checked their stream. The shim expects that stream until its worker ends.
  void try_large_routes() {
    CaseList large{subject_};
    large.add_routed(subject_.routes().large, Values::both_signs);
    if (large.cases.empty()) return;
    try_cases(large.cases, Call::Mode::graph);
    with_shim([&] {
      shim_->unreached();
      shim_->stop_worker();
    });
  }

  KernelUnderTest& subject_;
  KernelUnderTest* shim_;
  std::string why_no_shim_;
};

}  // namespace

Finding coverage(KernelUnderTest& subject) {
  if (subject.only_case()) return not_run("--case names the only case");
  return CoverageCheck(subject).run();
}

}  // namespace perceptile::testbed::gates
