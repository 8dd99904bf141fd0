// The fp32 kernels, through the kernel ABI, against their operations' declarations. The testbed's own tests
// put them through all its gates; these sizes are chosen for the kernels' own branches.
#include "engine/cuda/gpu_machine.hpp"
#include "gpu/guarded.hpp"
#include "reference/loss.hpp"
#include "testbed/operation/gates/staging.hpp"
#include "testbed/worker/device.hpp"

namespace perceptile::test {
namespace {

/// In each variant, with aligned rows and with misaligned ones, for as many consecutive `turns`.
void check_sizes(std::string_view name, std::initializer_list<std::array<int, 3>> sizes, int turns = 2) {
  using namespace testbed;
  require_gpu();
  const Operation& operation = operation_named(name);
  const perceptile_kernel& kernel = *cuda::GpuMachine(nullptr).builtin().at(operation.id);
  const std::unique_ptr<WorkerDevice> worker_device = gpu_device(0);
  int count = 0;
  for (const auto [rows, inputs, outputs] : sizes) {
    const bool is_large =
        operation.flops({rows, inputs, outputs, 0, 0}) > 1e7 && operation.id != PERCEPTILE_GEMM;
    for (const Variant& variant :
         std::span(operation.variants).last(is_large ? 1 : operation.variants.size())) {
      for (int turn = 0; turn < turns; ++turn) {
        const int alignment = turn % 2 == 0 ? 16 : 4;
        const Case test_case = operation.case_of({rows, inputs, outputs, variant.activation, variant.variant},
                                                 Values::both_signs,
                                                 alignment == 16 ? Spacing::dense : Spacing::padded, count++);
        CAPTURE(name, test_case.text(operation));
        Generator generator(test_case, {}, 1);
        testbed::Problem problem = operation.make_inputs(test_case, generator);
        operation.compute_expected(problem);
        gates::Staging staging(problem, operation.is_product ? alignment : 4,
                               kernel.workspace_bytes(&test_case.dims), gates::nan_poison);
        const Outcome outcome = worker_device->run(kernel, staging.call);
        REQUIRE(outcome.status == 0);
        const std::string complaints =
            compare_results(problem, staging.results(outcome)).complaint + staging.guard_violation(outcome);
        INFO(complaints);
        REQUIRE(complaints.empty());
      }
    }
  }
}

}  // namespace

TEST_CASE("a layer's operations are right for one row and for thin batches", "[sanitize]") {
  for (const char* name : {"linear-forward", "linear-backward", "weight-update"})
    check_sizes(name, {{1, 1, 1},
                       {1, 841, 131},
                       {1, 15, 1031},
                       {2, 63, 65},
                       {4, 133, 259},
                       {67, 129, 10},
                       {67, 129, 17},
                       {5, 4099, 7},
                       {5, 1031, 211}});
  for (const char* name : {"activation-forward", "activation-backward"})
    check_sizes(name, {{1, 0, 1}, {67, 0, 129}});
}

TEST_CASE("a layer's operations are right in each tile") {
  for (const char* name : {"linear-forward", "linear-backward", "weight-update"})
    check_sizes(name,
                {{2047, 33, 1793}, {2047, 1793, 33}, {33, 1793, 2047}, {701, 131, 709}, {1031, 259, 263}});
}

TEST_CASE("a small batch is right with the depth in parts", "[sanitize]") {
  check_sizes("linear-forward", {{33, 2051, 771}, {67, 1796, 516}});
  check_sizes("linear-backward", {{33, 771, 2051}, {67, 516, 1796}});
}

TEST_CASE("the fp32 product is right in each layout with each of its kernels", "[sanitize]") {
  check_sizes("gemm",
              {{1, 1, 1}, {63, 33, 65}, {127, 257, 131}, {259, 701, 263}, {701, 83, 709}, {1921, 17, 2047}});
}

TEST_CASE("both losses and their gradients are right for any number of classes", "[sanitize]") {
  check_sizes("loss", {{1, 0, 1},
                       {1, 0, 10},
                       {257, 0, 2},
                       {40001, 0, 10},
                       {301, 0, 100},
                       {33, 0, 64},
                       {19, 0, 1000},
                       {9, 0, 1601}});
}

TEST_CASE("the GPU deforms with the same draws as the reference", "[sanitize]") {
  // Six turns pair each kind of deformation with each interpolation. These images are copied to shared
  // memory.
  check_sizes("deform",
              {{40, 28 * 28, 29 * 29}, {7, 17 * 45, 23 * 37}, {7, 9 * 9, 29 * 29}, {3, 40 * 40, 61 * 67}}, 6);
  // These are read in place: a row, two large images, and one whose field is too large for shared memory.
  check_sizes(
      "deform",
      {{3, 1, 1}, {3, 211, 211}, {3, 100 * 100, 15 * 15}, {2, 120 * 120, 61 * 67}, {3, 40 * 40, 79 * 83}}, 6);
}

TEST_CASE("a tally adds up the losses and the errors", "[sanitize]") {
  require_gpu();
  const cuda::Stream stream;
  for (const auto& [rows, classes] : {std::pair(1, 1), {40001, 10}, {19, 1000}}) {
    for (const Loss kind : {Loss::squared_error, Loss::cross_entropy}) {
      CAPTURE(rows, classes, kind);
      Guarded<float> z(stream, rows, classes, Rows::misaligned);
      const double centre = kind == Loss::cross_entropy ? 100 : 0;  // exp would overflow without the maximum
      const auto scores = z.set(random_values<double>(z.size(), 1, centre - 4, centre + 4));
      const auto labels = random_labels(rows, classes, 2);
      const cuda::Buffer<std::int32_t> device_labels(labels, stream);
      std::vector<double> want_loss(rows);
      std::vector<double> want_delta(z.size());
      reference::loss_and_delta<double>(rows, classes, kind, Activation::scaled_tanh, 0.1F, 0.5,
                                        scores.data(), labels.data(), want_loss.data(), want_delta.data());

      const cuda::Buffer<elementwise::Tally> parts(elementwise::tally_parts, stream);
      elementwise::tally(
          {{kind, Activation::scaled_tanh, 0.1F}, z.view(), device_labels.data(), parts.data()}, stream);
      elementwise::Tally left{};
      for (int row = 0; row < rows; ++row) {
        left.loss += want_loss[row];
        left.errors += reference::best_class(classes, &scores[row * classes]) != labels[row] ? 1 : 0;
      }
      const double total = left.loss;
      for (const elementwise::Tally& part : parts.download(stream))
        left = {left.loss - part.loss, left.errors - part.errors, 0, 0};
      REQUIRE(std::abs(left.loss) <= 1e-5 * total);
      REQUIRE(left.errors == 0);
    }
  }
}

TEST_CASE("a deformation that runs past its split or names no interpolation is refused") {
  require_gpu();
  perceptile_deform_args args{};
  args.dims = {2, 1, 1, 0, PERCEPTILE_UINT8};
  args.count = 1;
  REQUIRE(builtin::deform.launch(&args, nullptr, nullptr) == cudaErrorInvalidValue);
  args.count = 2;
  args.interpolation = PERCEPTILE_BICUBIC + 1;
  REQUIRE(builtin::deform.launch(&args, nullptr, nullptr) == cudaErrorInvalidValue);
}

}  // namespace perceptile::test
