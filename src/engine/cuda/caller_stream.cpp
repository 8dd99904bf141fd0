#include "engine/cuda/caller_stream.hpp"

namespace perceptile::cuda {

CallerStream::CallerStream(const Stream& stream) : stream_(stream) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "create an event");
  ended_.reset(event);
}

void CallerStream::begin(cudaStream_t theirs) {
  capturing_ = cuda::is_capturing(theirs);
  was_captured_ = was_captured_ || capturing_;
  // A capture cannot wait for work outside it, and its owner orders its replays.
  if (!capturing_ && ended_on_ && (*ended_on_ != theirs || theirs == cudaStreamPerThread))
    check(cudaStreamWaitEvent(theirs, ended_.get()), "order its streams");
  stream_.redirect(theirs);
}

void CallerStream::end() noexcept {
  if (capturing_) stream_.keep_memory();
  // A failure here is one of the context's, which the next call reports.
  if (!capturing_ && cudaEventRecord(ended_.get(), stream_) == cudaSuccess) ended_on_ = stream_;
  stream_.redirect(std::nullopt);
  capturing_ = false;
}

void CallerStream::follow_calls() const {
  if (ended_on_) check(cudaStreamWaitEvent(stream_, ended_.get()), "order its streams");
}

void CallerStream::replay(std::int64_t key, const std::function<void()>& enqueue) {
  if (capturing_) return enqueue();
  const auto found = graphs_.find(key);
  if (found != graphs_.end() && allocations_ == stream_.allocations()) return found->second.launch(stream_);
  enqueue();  // which makes all the room that it needs
  constexpr std::size_t max_graphs = 64;
  if (allocations_ != stream_.allocations() || graphs_.size() == max_graphs) graphs_.clear();
  allocations_ = stream_.allocations();
  (graphs_[key] = Graph(stream_, enqueue)).upload(stream_);
}

}  // namespace perceptile::cuda
