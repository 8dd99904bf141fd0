// Times published launchers in turns. Each has its own copy of the CUDA runtime, and all use the card's
// primary context.
#include <algorithm>
#include <numeric>
#include <random>

#include "testbed/function/mapping.hpp"
#include "testbed/launcher/messages.hpp"
#include "testbed/timing/timer.hpp"
#include "util/stopwatch.hpp"

namespace perceptile::testbed::launcher {
namespace {

constexpr int min_rounds = 9, max_rounds = 31;
constexpr double seconds_for_more_rounds = 0.5;

using Memory = cuda::Buffer<std::byte>;

class Turns {
 public:
  Turns(Time& question, int gpu) : question_(question) {
    int l2_bytes = 0;
    check(cudaDeviceGetAttribute(&l2_bytes, cudaDevAttrL2CacheSize, gpu), "describe itself");
    spare_ = {std::max<std::size_t>(2 * static_cast<std::size_t>(l2_bytes), question.bytes + 512), legacy_};
    for (const function::Buffer& buffer : question.buffers) {
      fresh_.emplace_back(std::span<const std::byte>(buffer.image), legacy_);
      used_.emplace_back(buffer.image.size(), legacy_);
      kept_.emplace_back(buffer.image.size(), legacy_);
    }
    for (const Time::Contender& contender : question.contenders) {
      const perceptile_candidate_table& table = function::candidate_in(contender.shared_object);
      void* stream = nullptr;
      check(static_cast<cudaError_t>(table.start(gpu, &stream)), "start");
      const auto slots = function::slots_for(contender.operands, stream, [&](int i) {
        return question.buffers[i].on_device ? used_[i].data() : question.buffers[i].image.data();
      });
      turns_.push_back(
          {contender.takes_stream ? static_cast<cudaStream_t>(stream) : cudaStreamLegacy, [&table, slots] {
             check(static_cast<cudaError_t>(table.enqueue(slots.data())), "start a timed call");
           }});
    }
    const std::size_t half = round_up<std::size_t>(question.bytes / 2, 256);
    const Turn copy{cudaStreamLegacy, [this, half] {
                      cuda::copy<std::byte>(spare_.data() + half, spare_.data(), half, cudaStreamLegacy);
                    }};
    const Turn baseline = turns_.size() > 1 ? turns_[1] : copy;
    turns_ = {turns_[0], baseline, baseline, copy};
  }

  Times run() {
    Times times{
        std::vector<std::vector<double>>(turns_.size()), std::vector<std::vector<double>>(turns_.size()), {}};
    std::vector<std::size_t> order(turns_.size());
    std::iota(order.begin(), order.end(), 0);
    std::mt19937_64 random(question_.seed);
    for (const std::size_t turn : order) measure(turn, 1);  // loads the code
    const Stopwatch watch;
    for (int round = 0;
         round < min_rounds || (round < max_rounds && watch.seconds() < seconds_for_more_rounds); ++round) {
      std::ranges::shuffle(order, random);
      for (const std::size_t turn : order) {
        times.cold[turn].push_back(measure(turn, 1));
        times.warm[turn].push_back(measure(turn, question_.warm_calls));
      }
    }
    for (std::size_t i = 0; i < kept_.size(); ++i) {
      Bytes& image = times.images.emplace_back(question_.buffers[i].image);
      if (question_.buffers[i].on_device)
        check(cudaMemcpy(image.data(), kept_[i].data(), image.size(), cudaMemcpyDeviceToHost), "copy memory");
    }
    return times;
  }

 private:
  struct Turn {
    cudaStream_t stream;
    Enqueue call;
  };

  /// Microseconds a call: of one on an emptied L2, or of several after one that is not timed.
  double measure(std::size_t index, int calls) {
    const Turn& turn = turns_[index];
    const Timer timer(turn.stream, 1);
    for (std::size_t i = 0; i < used_.size(); ++i)
      cuda::copy(used_[i].data(), fresh_[i].data(), used_[i].size(), turn.stream);
    // These empty L2, and give the host time to enqueue the calls.
    for (int i = 0; i < 2 + calls / 2; ++i) spare_.clear(turn.stream);
    if (calls > 1) turn.call();
    timer.run([&](int /*segment*/) {
      for (int call = 0; call < calls; ++call) turn.call();
    });
    // Work that went to another stream, and so escaped the timer, is not done yet.
    for (std::size_t i = 0; i < used_.size() && index == 0 && calls == 1; ++i)
      cuda::copy(kept_[i].data(), used_[i].data(), used_[i].size(), turn.stream);
    check(cudaDeviceSynchronize(), "run the kernel");
    return timer.microseconds()[0] / calls;
  }

  Time& question_;
  const cuda::Stream legacy_{cudaStreamLegacy};
  Memory spare_;
  std::vector<Memory> fresh_, used_, kept_;
  std::vector<Turn> turns_;  ///< as `speed_of` takes them
};

}  // namespace

Times time(Time& question, int gpu) {
  check(cudaSetDevice(gpu), "start");
  return Turns(question, gpu).run();
}

}  // namespace perceptile::testbed::launcher
