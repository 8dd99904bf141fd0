// Outside kernels on the CPU. tests/gpu runs the same checks of training on a GPU.
#include <bit>
#include <cmath>
#include <filesystem>

#include "abi/outside_checks.hpp"
#include "engine/abi/boundary.hpp"
#include "engine/abi/half.hpp"
#include "engine/abi/host_kernels.hpp"
#include "engine/abi/launcher.hpp"
#include "engine/cpu/host_machine.hpp"

namespace perceptile::test {
namespace {

Platform on_cpu() {
  return {Device::cpu(1), [](void* /*stream*/) { return cpu::make_machine(); }};
}

}  // namespace

TEST_CASE("each operation can come from outside in any storage type and alignment") {
  check_each_operation(on_cpu());
}

TEST_CASE("kernels for all eight operations train together") {
  check_all_together(on_cpu(), Lesson(GENERATE(1, 4), {}, GENERATE(6, 150)));
}

TEST_CASE("a call goes to the first outside kernel that supports it") { check_choice_of_kernel(on_cpu()); }

TEST_CASE("outside kernels are asked for a step or a gradient and for the identity as promised") {
  check_arguments(on_cpu());
}

TEST_CASE("a wrong outside kernel changes the result") { check_wrong_kernels(on_cpu()); }

TEST_CASE("an outside kernel that would serve no call is refused before any step") {
  check_idle_kernels(on_cpu());
}

TEST_CASE("an outside kernel that cannot run is an error that says why") { check_errors(on_cpu()); }

TEST_CASE("outside kernels serve the caller's own rows and epochs in turn") {
  check_steps_and_epochs(on_cpu());
}

TEST_CASE("a matrix is copied only for a kernel that cannot take it as it is") {
  const auto machine = cpu::make_machine();
  const std::shared_ptr<void> memory = machine->allocate(1024);
  abi::Boundary boundary(*machine);
  const auto copied = [&](int storage, int alignment, int offset, std::int64_t ld) {
    const Kernel kernel = wrapped(on_cpu(), {.storage = storage, .alignment = alignment});
    const float* data = static_cast<float*>(memory.get()) + offset;
    perceptile_input matrix{data, ld};
    boundary.open(kernel.descriptor(), {2, 3, 3, 0, 0}, false);
    boundary.matrix(matrix, {2, 3});
    return matrix.data != data;
  };
  CHECK_FALSE(copied(PERCEPTILE_FP32, 4, 1, 3));
  CHECK_FALSE(copied(PERCEPTILE_FP32, 128, 32, 32));
  CHECK(copied(PERCEPTILE_FP32, 128, 16, 32));
  CHECK(copied(PERCEPTILE_FP32, 128, 32, 16));
  CHECK(copied(PERCEPTILE_FP16, 2, 0, 32));
}

TEST_CASE("a deformation kernel of the old formulas is refused by its name") {
  perceptile_kernel descriptor = *abi::host_kernels()[PERCEPTILE_DEFORM];
  descriptor.name = "two passes";
  CHECK(Kernel(descriptor, Kernel::Runs::on_host).descriptor().abi_version == 2);
  descriptor.abi_version = PERCEPTILE_ABI_VERSION;  // what its source says, however often it is compiled
  CHECK_THROWS_WITH(
      Kernel(descriptor, Kernel::Runs::on_host),
      mentions("kernel 'two passes' is written for the old formulas") && mentions("CHANGELOG.md"));
}

TEST_CASE("a kernel gets only the activations that it lists and five if it lists none") {
  const auto served = [](perceptile_operation operation, std::uint32_t listed) {
    perceptile_kernel descriptor = *abi::host_kernels()[operation];
    descriptor.activations = listed;
    const auto machine = cpu::make_machine();
    const abi::Launcher launcher(*machine, {Kernel(descriptor, Kernel::Runs::on_host)});
    std::vector<int> found;
    for (int activation = 0; activation < PERCEPTILE_ACTIVATION_COUNT; ++activation) {
      if (launcher.find(operation, {2, 3, 3, activation, 0}) != nullptr) found.push_back(activation);
    }
    return found;
  };
  CHECK(served(PERCEPTILE_LINEAR_FORWARD, 0) == std::vector{0, 1, 2, 3, 4});
  CHECK(served(PERCEPTILE_ACTIVATION_BACKWARD, 1U << PERCEPTILE_GELU) == std::vector<int>{PERCEPTILE_GELU});
  CHECK(served(PERCEPTILE_WEIGHT_UPDATE, 0).size() == PERCEPTILE_ACTIVATION_COUNT);
}

TEST_CASE("a shared object whose descriptor ends before its activations lists none") {
  CHECK(Kernel::load(SHORT_KERNEL).descriptor().activations == 0);
}

TEST_CASE("a descriptor that breaks the ABI is refused by the name of its field") {
  const auto refused = [](const std::string& words, auto spoil) {
    perceptile_kernel descriptor = *abi::host_kernels()[PERCEPTILE_LOSS];
    spoil(descriptor);
    CHECK_THROWS_WITH(Kernel(descriptor, Kernel::Runs::on_host), mentions(words));
  };
  refused("ABI version must be 1, not 0", [](auto& kernel) { kernel = {}; });
  refused("ABI version must be 1, not 2", [](auto& kernel) { kernel.abi_version = 2; });
  for (const int bad : {-1, 8}) refused("operation", [=](auto& kernel) { kernel.operation = bad; });
  for (const int bad : {PERCEPTILE_TF32, PERCEPTILE_UINT8})
    refused("storage", [=](auto& kernel) { kernel.storage = bad; });
  for (const int bad : {-1, 4}) refused("arithmetic", [=](auto& kernel) { kernel.arithmetic = bad; });
  for (const int bad : {INT32_MIN, 0, 12, 256})
    refused("alignment", [=](auto& kernel) { kernel.alignment = bad; });
  refused("activations", [](auto& kernel) { kernel.activations = 1U << PERCEPTILE_ACTIVATION_COUNT; });
  refused("'supports'", [](auto& kernel) { kernel.supports = nullptr; });
  refused("'workspace_bytes'", [](auto& kernel) { kernel.workspace_bytes = nullptr; });
  refused("'launch'", [](auto& kernel) { kernel.launch = nullptr; });
  refused("'name'", [](auto& kernel) { kernel.name = nullptr; });
  refused("'name'", [](auto& kernel) { kernel.name = ""; });
}

TEST_CASE("a kernel from a shared object trains and stays loaded while a trainer has it") {
  Lesson lesson(32);
  lesson.recipe.activation = Activation::relu;
  Trainer trainer(lesson.recipe, Device::cpu(1).with_kernel(Kernel::load(HOST_KERNEL)));
  trainer.fit(lesson.data);
  const Plain plain(on_cpu(), lesson);
  CHECK(reference::change_error(plain.start.parameters(), trainer.model().parameters(),
                                plain.end.parameters()) <= change_bound(PERCEPTILE_FP32));
}

TEST_CASE("loading tells where a kernel runs or why it cannot") {
  CHECK(Kernel::load(HOST_KERNEL).runs() == Kernel::Runs::on_host);
  CHECK(Kernel::load(GPU_KERNEL).runs() == Kernel::Runs::on_gpu);
  CHECK_THROWS_WITH(Kernel::load(FUTURE_KERNEL), mentions(FUTURE_KERNEL) && mentions("ABI version"));
  CHECK_THROWS_WITH(Kernel::load(EMPTY_KERNEL), mentions("does not export perceptile_exported_kernel"));
  CHECK_THROWS_WITH(Kernel::load("no-such-kernel.so"),
                    mentions("cannot load the kernel 'no-such-kernel.so'"));

  const std::filesystem::path file = HOST_KERNEL;
  const std::filesystem::path before = std::filesystem::current_path();
  std::filesystem::current_path(file.parent_path());
  CHECK_NOTHROW(Kernel::load(file.filename()));
  std::filesystem::current_path(before);
}

TEST_CASE("the host rounds to the nearest 16-bit number and a tie to the even one") {
  const auto check_all = [](auto narrow, auto widen, std::uint16_t infinity) {
    int wrong = 0;
    for (std::uint16_t bits = 0; bits + 1 < infinity; ++bits) {
      const float low = widen(bits);
      const float high = widen(bits + 1);
      const float tie = low + (high - low) / 2;
      const bool right = low < high && narrow(low) == bits && narrow(-low) == (bits | 0x8000) &&
                         widen(bits | 0x8000) == -low && narrow(tie) == bits + bits % 2 &&
                         narrow(std::nextafter(tie, low)) == bits &&
                         narrow(std::nextafter(tie, high)) == bits + 1;
      wrong += right ? 0 : 1;
    }
    CHECK(wrong == 0);
    CHECK(narrow(3.4e38F) == infinity);
    CHECK(std::isinf(widen(infinity)));
    CHECK(std::isnan(widen(narrow(NAN))));
  };
  check_all(abi::to_fp16, abi::from_fp16, 0x7c00);
  check_all(abi::to_bf16, abi::from_bf16, 0x7f80);
  CHECK(abi::from_fp16(1) == 0x1p-24F);
  CHECK(abi::from_fp16(0x3c01) == 1 + 0x1p-10F);
  CHECK(abi::to_fp16(65519) == 0x7bff);
  CHECK(abi::to_fp16(65520) == 0x7c00);
  CHECK(abi::from_bf16(0x3f81) == 1 + 0x1p-7F);
}

}  // namespace perceptile::test
