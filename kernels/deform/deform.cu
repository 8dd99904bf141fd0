// From stored images to a net's inputs in one kernel: the epoch's order, the stroke, the noise, its blur, and
// one look-up for each input. A block owns an image, its elastic field and a framed copy of it. For a small
// image it is one warp, which never waits for another. Only bytes come in and inputs go out; the work is
// thousands of instructions an image, nearly half of them the blur's. Images that need no look-up have a
// kernel that only gathers and maps them.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <bit>

#include "builtin.hpp"
#include "deform/deform.hpp"
#include "deform/elastic_field.cuh"
#include "deform/framed_image.hpp"
#include "deform/unwarped.hpp"
#include "reference/deform.hpp"
#include "reference/deform_abi.hpp"
#include "tile/launch.cuh"

namespace perceptile::deform {
namespace {

using reference::Image;
using reference::Warp;

/// Every card has this much. A field that a card cannot hold is kept in the workspace, which this many blocks
/// share out.
constexpr std::int64_t max_shared_bytes = 48 * 1024;
constexpr std::int64_t workspace_blocks = 1024;
/// With more shared memory than this, too few blocks fit on an SM for one warp each to keep it busy.
constexpr std::int64_t max_warp_bytes = 16 * 1024;
constexpr int wide_block = 128;

constexpr std::int64_t field_bytes(std::int64_t pixels) { return pixels * std::int64_t{sizeof(float2)}; }

/// Calls `visit(pixel, y, x)` for this thread's pixels, then waits for the other threads.
template <int Threads, int Unroll = 1, typename Visit>
__device__ void each_pixel(int height, int width, Visit visit) {
  const auto thread = static_cast<int>(threadIdx.x);
  const int down = Threads / width;
  const int across = Threads % width;
  int y = thread / width;
  int x = thread % width;
#pragma unroll Unroll
  for (int pixel = thread; pixel < height * width; pixel += Threads) {
    visit(pixel, y, x);
    x += across;
    y += x >= width ? down + 1 : down;
    if (x >= width) x -= width;
  }
  __syncthreads();
}

struct Call {
  perceptile_deform_args args;
  InputMapping grid;
  Deformation limits;
  Options options;
  int frame_quads = 0;  ///< the float4s that a framed image takes
  int field_padding = 0;

  /// Calls `use` with image number `sample` as it is stored.
  template <typename Use>
  __device__ void with_image(std::uint32_t sample, Use use) const {
    const auto from = [&]<typename Pixel>(const Pixel* images) {
      use(Image<Pixel>{images + sample * args.dims.inputs, static_cast<int>(args.height),
                       static_cast<int>(args.width)});
    };
    if (args.dims.variant == PERCEPTILE_UINT8) return from(static_cast<const std::uint8_t*>(args.images));
    from(static_cast<const float*>(args.images));
  }

  __device__ FramedImage frame_at(Interpolation kind, float4* memory) const {
    return {reinterpret_cast<float*>(memory), kind, static_cast<int>(args.height),
            static_cast<int>(args.width)};
  }

  /// Copies an image into the frame at `memory`, with its stroke varied. That borrows a second frame, just
  /// after the first.
  template <int Threads>
  __device__ void stage(Interpolation kind, std::uint32_t sample, float stroke, float4* memory) const {
    const int borrowed = stroke == 0 ? 0 : frame_quads;
    for (auto quad = static_cast<int>(threadIdx.x); quad < frame_quads + borrowed; quad += Threads)
      memory[quad] = {};
    __syncthreads();
    const FramedImage copy = frame_at(kind, memory + borrowed);
    with_image(sample, [&](const auto& image) {
      // Unrolled, so that several loads from global memory are in flight.
      each_pixel<Threads, 8>(copy.height, copy.width, [&](int pixel, int y, int x) {
        copy.at(y, x) = reference::intensity(image.pixels[pixel]);
      });
    });
    if (stroke == 0) return;
    const FramedImage varied = frame_at(kind, memory);
    each_pixel<Threads>(copy.height, copy.width, [&](int /*pixel*/, int y, int x) {
      varied.at(y, x) = reference::stroked(copy, stroke, y, x);
    });
  }

  /// Which image a row shows.
  [[nodiscard]] __device__ std::uint32_t sample_of(std::int64_t row) const {
    const auto position = static_cast<std::uint32_t>(args.first + row);
    return args.shuffle != 0 ? reference::shuffled(args.seed, args.epoch, args.count, position) : position;
  }

  __device__ void store(std::int64_t row, int pixel, float value) const {
    if (options.output == PERCEPTILE_FP32) {
      (static_cast<float*>(args.output.data) + row * args.output.ld)[pixel] = value;
    } else {
      (static_cast<std::uint16_t*>(args.output.data) + row * args.output.ld)[pixel] =
          options.output == PERCEPTILE_FP16 ? __half_as_ushort(__float2half_rn(value))
                                            : __bfloat16_as_ushort(__float2bfloat16_rn(value));
    }
  }

  /// Sets a row of the output to `input(pixel, y, x)`.
  template <int Threads, typename Input>
  __device__ void write(std::int64_t row, Input input) const {
    each_pixel<Threads>(grid.height, grid.width,
                        [&](int pixel, int y, int x) { store(row, pixel, input(pixel, y, x)); });
  }
};

constexpr int unwarped_threads = 256;
constexpr int pixels_in_flight = 8;  ///< for each thread

/// The images of a block whose threads form lines of that length.
__host__ __device__ constexpr int block_rows(int line) { return 4 * unwarped_threads / line; }

/// One thread works out which image a row shows, since that costs more than copying a small one. Then a
/// `line` of threads copies each.
__global__ void __launch_bounds__(unwarped_threads)
    unwarped_kernel(const __grid_constant__ Call call, int line) {
  __shared__ std::uint32_t samples[unwarped_threads];
  const perceptile_deform_args& args = call.args;
  const std::int64_t first = std::int64_t{blockIdx.x} * block_rows(line);
  const auto rows = static_cast<int>(std::min<std::int64_t>(block_rows(line), args.dims.rows - first));
  const auto pixels = static_cast<int>(args.dims.outputs);
  const auto thread = static_cast<int>(threadIdx.x);

  tile::await_earlier_kernels();
  if (thread < rows) {
    samples[thread] = call.sample_of(first + thread);
    args.output_labels[first + thread] = args.labels[samples[thread]];
  }
  __syncthreads();
  for (int row = thread / line; row < rows; row += unwarped_threads / line) {
    call.with_image(samples[row], [&]<typename Pixel>(const Image<Pixel>& image) {
      for (int start = thread % line; start < pixels; start += pixels_in_flight * line) {
        Pixel loaded[pixels_in_flight];
#pragma unroll
        for (int i = 0; i < pixels_in_flight; ++i)
          loaded[i] = image.pixels[min(start + i * line, pixels - 1)];
#pragma unroll
        for (int i = 0; i < pixels_in_flight; ++i) {
          if (start + i * line < pixels)
            call.store(first + row, start + i * line, unwarped_pixel(call.grid, loaded[i]));
        }
      }
    });
  }
}

cudaError_t launch_unwarped(const Call& call, cudaStream_t stream) {
  const perceptile_dims& dims = call.args.dims;
  const auto wanted = static_cast<unsigned>(ceil_div<std::int64_t>(dims.outputs, pixels_in_flight));
  const int line = std::clamp(static_cast<int>(std::bit_ceil(wanted)), 16, unwarped_threads);
  return tile::launch(unwarped_kernel,
                      {dim3(ceil_div<std::int64_t>(dims.rows, block_rows(line))), unwarped_threads}, stream,
                      call, line);
}

/// A `Staged` kernel's shared memory holds the framed image and then the field. Any other reads the image
/// where it is stored, and has its field in shared memory or, if it is given one, in the workspace.
template <Interpolation Kind, bool Staged, int Threads>
__global__ void __launch_bounds__(Threads) kernel(const __grid_constant__ Call call, float2* workspace) {
  extern __shared__ float4 shared_quads[];
  const perceptile_deform_args& args = call.args;
  InputMapping grid = call.grid;
  grid.interpolation = Kind;  // as a constant, which leaves no branch in a look-up
  Field field{reinterpret_cast<float2*>(shared_quads + (Staged ? call.frame_quads : 0)), grid.height,
              grid.width, call.field_padding};
  if (!Staged && workspace != nullptr) field.values = workspace + args.dims.outputs * blockIdx.x;

  tile::await_earlier_kernels();
  for (std::int64_t row = blockIdx.x; row < args.dims.rows; row += gridDim.x) {
    const std::uint32_t sample = call.sample_of(row);
    const std::int32_t label = args.labels[sample];
    if (threadIdx.x == 0) args.output_labels[row] = label;

    Warp warp{};
    if (call.limits.enabled) {
      const reference::DrawKey key{args.seed, static_cast<std::uint32_t>(args.epoch),
                                   call.options.alike ? 0 : sample};
      warp = reference::draw_warp(call.limits, key, args.digits != 0 && reference::has_narrow_angle(label));
    }
    const auto write_plain = [&](const auto& image) {
      call.write<Threads>(
          row, [&](int /*pixel*/, int y, int x) { return reference::plain_pixel(image, grid, y, x); });
    };
    const auto write_warped = [&](const auto& image) {
      call.write<Threads>(row, [&](int pixel, int y, int x) {
        const float2 push = field.at(pixel, y);
        return reference::warped_pixel(image, grid, warp, y, x, {push.y, push.x});
      });
    };

    if (Staged) call.stage<Threads>(Kind, sample, warp.stroke, shared_quads);
    if (call.limits.enabled) draw_field<Threads>(warp.key, warp.sigma, field);
    if constexpr (Staged) {
      const FramedImage image = call.frame_at(Kind, shared_quads);
      call.limits.enabled ? write_warped(image) : write_plain(image);
    } else {
      call.with_image(sample, [&]<typename Pixel>(const Image<Pixel>& image) {
        if (!call.limits.enabled) return write_plain(image);
        if (warp.stroke == 0) return write_warped(image);
        write_warped(reference::StrokedImage<Pixel>{image, warp.stroke});
      });
    }
  }
}

template <Interpolation Kind>
cudaError_t launch_kernel(Call call, void* workspace, cudaStream_t stream) {
  const perceptile_dims& dims = call.args.dims;
  std::int64_t field = call.limits.enabled ? field_bytes(dims.outputs) : 0;
  std::int64_t field_limit = max_shared_bytes;
  if (field > field_limit) {
    int device = 0;
    int card_limit = 0;
    if (const cudaError_t error = cudaGetDevice(&device)) return error;
    if (const cudaError_t error =
            cudaDeviceGetAttribute(&card_limit, cudaDevAttrMaxSharedMemoryPerBlockOptin, device))
      return error;
    field_limit = card_limit / 2;  // so that two blocks share an SM
  }
  if (field > field_limit) {
    return tile::launch(kernel<Kind, false, wide_block>,
                        {dim3(std::min(dims.rows, workspace_blocks)), wide_block}, stream, call,
                        static_cast<float2*>(workspace));
  }
  const std::int64_t padded = field + field_bytes(call.grid.height);
  if (field > 0 && call.grid.width % 8 == 0 && padded <= field_limit) {
    call.field_padding = 1;
    field = padded;
  }

  // A copy pays only if the look-ups read more pixels than it has. A table's row, or a large image, does not.
  constexpr int taps = 4 * reference::radius_of(Kind) * reference::radius_of(Kind);
  const std::int64_t floats = FramedImage::size(Kind, call.args.height, call.args.width);
  const std::int64_t quads = ceil_div<std::int64_t>(floats, 4);
  const std::int64_t frame = quads * std::int64_t{sizeof(float4)};
  const bool strokes = call.limits.enabled && call.limits.stroke != 0;
  const std::int64_t staged_bytes = frame + std::max(field, strokes ? frame : 0);
  const bool staged = floats <= taps * dims.outputs && staged_bytes <= max_shared_bytes;
  const auto start = [&](auto chosen, int threads, std::int64_t bytes) {
    return tile::launch(chosen, {dim3(dims.rows), threads, static_cast<std::size_t>(bytes)}, stream, call,
                        static_cast<float2*>(nullptr));
  };
  if (!staged) return start(kernel<Kind, false, wide_block>, wide_block, field);
  call.frame_quads = static_cast<int>(quads);
  return staged_bytes <= max_warp_bytes ? start(kernel<Kind, true, 32>, 32, staged_bytes)
                                        : start(kernel<Kind, true, wide_block>, wide_block, staged_bytes);
}

std::int64_t workspace_bytes(const perceptile_dims* dims) {
  const std::int64_t each = field_bytes(dims->outputs);
  return each <= max_shared_bytes ? 0 : each * std::min(dims->rows, workspace_blocks);
}

cudaError_t through_abi(const perceptile_deform_args& args, void* workspace, cudaStream_t stream) {
  return launch(args, {}, workspace, stream);
}

}  // namespace

cudaError_t launch(const perceptile_deform_args& args, Options options, void* workspace,
                   cudaStream_t stream) {
  if (!reference::is_valid(args)) return cudaErrorInvalidValue;
  const Call call{.args = args,
                  .grid = reference::grid_of(args),
                  .limits = reference::from_abi(args.deformation),
                  .options = options};
  if (is_unwarped(args)) return launch_unwarped(call, stream);
  return call.grid.interpolation == Interpolation::bicubic
             ? launch_kernel<Interpolation::bicubic>(call, workspace, stream)
             : launch_kernel<Interpolation::bilinear>(call, workspace, stream);
}

}  // namespace perceptile::deform

const perceptile_kernel perceptile::builtin::deform =
    describe<perceptile_deform_args, perceptile::deform::through_abi>(PERCEPTILE_DEFORM, "deform",
                                                                      perceptile::deform::workspace_bytes);
