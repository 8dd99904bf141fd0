// From stored images to a net's inputs in one kernel: the epoch's order, the noise, its blur, the resize and
// the warp. A warp owns an image and two planes of scratch, so it never waits for another. Only bytes come in
// and inputs go out; instruction issue bounds it, and a third of that is the blur.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>

#include "builtin.hpp"
#include "deform/deform.hpp"
#include "reference/deform.hpp"
#include "reference/deform_abi.hpp"
#include "tile/launch.cuh"
#include "tile/warp.cuh"

namespace perceptile::deform {
namespace {

using reference::blur_radius;
using reference::Image;

/// Larger grids keep their planes in the workspace, which this many warps share out.
constexpr std::int64_t most_shared_bytes = 48 * 1024;
constexpr std::int64_t workspace_warps = 1024;

constexpr std::int64_t scratch_bytes(std::int64_t pixels) {
  return 2 * pixels * std::int64_t{sizeof(float2)};
}

struct Gaussian {
  float taps[blur_radius + 1];

  __device__ explicit Gaussian(float sigma) {
    const float own =
        tile::lane() < reference::blur_taps ? reference::gaussian(sigma, tile::lane() - blur_radius) : 0;
    const float normalised = own / tile::reduce_lanes(own);
#pragma unroll
    for (int i = 0; i <= blur_radius; ++i)
      taps[i] = __shfl_sync(tile::whole_warp, normalised, blur_radius + i);
  }

  /// Blurs `lines` lines of `length` values. A lane makes a run of outputs, so each value it loads serves
  /// many.
  __device__ void blur(const float2* from, float2* to, int lines, int line_stride, int length,
                       int stride) const {
    constexpr int run = 10;
    for (int item = tile::lane(); item < lines * ceil_div(length, run); item += 32) {
      const int start = item / lines * run;
      const int origin = item % lines * line_stride + start * stride;
      float2 sums[run] = {};
#pragma unroll
      for (int i = -blur_radius; i < run + blur_radius; ++i) {
        const bool inside = static_cast<unsigned>(start + i) < static_cast<unsigned>(length);
        const float2 value = inside ? from[origin + i * stride] : float2{};
#pragma unroll
        for (int out = 0; out < run; ++out) {
          const int distance = out > i ? out - i : i - out;
          if (distance > blur_radius) continue;
          sums[out].x += taps[distance] * value.x;
          sums[out].y += taps[distance] * value.y;
        }
      }
#pragma unroll
      for (int out = 0; out < run; ++out) {
        if (start + out < length) to[origin + out * stride] = sums[out];
      }
    }
    __syncwarp();
  }
};

/// Calls `visit(pixel, y, x)` for this lane's pixels of the grid, then waits for the other lanes.
template <typename Visit>
__device__ void each_pixel(const InputMapping& grid, Visit visit) {
  const int down = 32 / grid.width;
  const int across = 32 % grid.width;
  int y = tile::lane() / grid.width;
  int x = tile::lane() % grid.width;
  for (int pixel = tile::lane(); y < grid.height; pixel += 32) {
    visit(pixel, y, x);
    x += across;
    y += x >= grid.width ? down + 1 : down;
    if (x >= grid.width) x -= grid.width;
  }
  __syncwarp();
}

struct Call {
  perceptile_deform_args args;
  InputMapping grid;
  Deformation limits;
  perceptile_type output;

  template <typename Use>
  __device__ void resize(std::uint32_t sample, Use use) const {
    const auto from = [&]<typename Pixel>(const Pixel* images) {
      const Image<Pixel> image{images + sample * args.dims.inputs, static_cast<int>(args.height),
                               static_cast<int>(args.width)};
      each_pixel(grid, [&](int pixel, int y, int x) { use(pixel, image.resized(grid, y, x)); });
    };
    if (args.dims.variant == PERCEPTILE_UINT8) return from(static_cast<const std::uint8_t*>(args.images));
    from(static_cast<const float*>(args.images));
  }

  __device__ void emit(std::int64_t row, int pixel, float intensity) const {
    const float value = grid.scale * intensity + grid.offset;
    const std::int64_t at = row * args.output.ld + pixel;
    if (output == PERCEPTILE_FP32) static_cast<float*>(args.output.data)[at] = value;
    if (output == PERCEPTILE_FP16) static_cast<__half*>(args.output.data)[at] = __float2half_rn(value);
    if (output == PERCEPTILE_BF16)
      static_cast<__nv_bfloat16*>(args.output.data)[at] = __float2bfloat16_rn(value);
  }

  __device__ void deform(std::int64_t row, std::uint32_t sample, bool narrow, float2* field) const {
    const int pixels = grid.height * grid.width;
    const reference::DrawKey key{args.seed, static_cast<std::uint32_t>(args.epoch), sample};
    const reference::Warp warp = reference::draw_warp(limits, key, narrow);
    for (int pixel = 2 * tile::lane(); pixel < pixels; pixel += 64) {
      const reference::RandomWords words = reference::draw_noise(key, pixel / 2);
      field[pixel] = {reference::signed_uniform(words.x), reference::signed_uniform(words.y)};
      if (pixel + 1 < pixels)
        field[pixel + 1] = {reference::signed_uniform(words.z), reference::signed_uniform(words.w)};
    }
    __syncwarp();
    const Gaussian gaussian(warp.sigma);
    gaussian.blur(field, field + pixels, grid.height, grid.width, grid.width, 1);
    gaussian.blur(field + pixels, field, grid.width, 1, grid.height, grid.width);

    auto* plane = reinterpret_cast<float*>(field + pixels);  // free again, and large enough for two images
    resize(sample, [&](int pixel, float intensity) { plane[pixel] = intensity; });
    Image<float> image{plane, grid.height, grid.width};
    if (warp.stroke != 0) {
      each_pixel(grid,
                 [&](int pixel, int y, int x) { plane[pixels + pixel] = image.stroked(warp.stroke, y, x); });
      image.pixels += pixels;
    }
    each_pixel(grid, [&](int pixel, int y, int x) {
      emit(row, pixel, warp.look_up(image, y, x, field[pixel].y, field[pixel].x));
    });
  }
};

template <bool InWorkspace>
__global__ void __launch_bounds__(32) kernel(const __grid_constant__ Call call, float2* workspace) {
  extern __shared__ float2 shared_planes[];
  const perceptile_deform_args& args = call.args;
  tile::await_earlier_kernels();
  for (std::int64_t row = blockIdx.x; row < args.dims.rows; row += gridDim.x) {
    auto sample = static_cast<std::uint32_t>(args.first + row);
    if (args.shuffle != 0) sample = reference::shuffled(args.seed, args.epoch, args.count, sample);
    const std::int32_t label = args.labels[sample];
    if (tile::lane() == 0) args.output_labels[row] = label;
    if (call.limits.enabled) {
      call.deform(row, sample, args.digits != 0 && reference::has_narrow_angle(label),
                  InWorkspace ? workspace + args.dims.outputs * 2 * blockIdx.x : shared_planes);
    } else {
      call.resize(sample, [&](int pixel, float intensity) { call.emit(row, pixel, intensity); });
    }
  }
}

std::int64_t workspace_bytes(const perceptile_dims* dims) {
  const std::int64_t each = scratch_bytes(dims->outputs);
  return each <= most_shared_bytes ? 0 : each * std::min(dims->rows, workspace_warps);
}

cudaError_t through_abi(const perceptile_deform_args& args, void* workspace, cudaStream_t stream) {
  return launch(args, PERCEPTILE_FP32, workspace, stream);
}

}  // namespace

cudaError_t launch(const perceptile_deform_args& args, perceptile_type output, void* workspace,
                   cudaStream_t stream) {
  // Outside the order, the shuffle's walk need not end.
  if (args.first < 0 || args.first + args.dims.rows > args.count || args.count > UINT32_MAX)
    return cudaErrorInvalidValue;
  const InputMapping grid{static_cast<int>(args.grid_height), static_cast<int>(args.grid_width), args.scale,
                          args.offset};
  const Call call{args, grid, reference::from_abi(args.deformation), output};
  auto* planes = static_cast<float2*>(workspace);
  const std::int64_t bytes = call.limits.enabled ? scratch_bytes(args.dims.outputs) : 0;
  if (bytes > most_shared_bytes) {
    return tile::launch(kernel<true>, {dim3(std::min(args.dims.rows, workspace_warps)), 32}, stream, call,
                        planes);
  }
  return tile::launch(kernel<false>, {dim3(args.dims.rows), 32, static_cast<std::size_t>(bytes)}, stream,
                      call, planes);
}

}  // namespace perceptile::deform

const perceptile_kernel perceptile::builtin::deform =
    describe<perceptile_deform_args, perceptile::deform::through_abi>(PERCEPTILE_DEFORM, "deform",
                                                                      perceptile::deform::workspace_bytes);
