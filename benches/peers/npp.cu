// A rival: NPP's filters along rows, columns, or both, and its rank filters. The scripts prepare, time and check them.

#include <cuda_runtime.h>
#include <nppi_filtering_functions.h>
#include <nppi_morphological_operations.h>

namespace {

NppStreamContext default_stream() {
  cudaDeviceProp card{};
  cudaGetDeviceProperties(&card, 0);
  NppStreamContext context{};
  context.nMultiProcessorCount = card.multiProcessorCount;
  context.nMaxThreadsPerMultiProcessor = card.maxThreadsPerMultiProcessor;
  context.nMaxThreadsPerBlock = card.maxThreadsPerBlock;
  context.nSharedMemPerBlock = card.sharedMemPerBlock;
  context.nCudaDevAttrComputeCapabilityMajor = card.major;
  context.nCudaDevAttrComputeCapabilityMinor = card.minor;
  return context;
}

}  // namespace

// Queues output[i] = sum of taps[k] * input[i + count - 1 - k] along `axis`, and returns an NPP
// status. Axis 2 is both, with a square kernel. Pitches are in samples.
extern "C" int convolve(const float *input, const float *taps, float *output, int input_pitch, int output_pitch,
                        int rows, int columns, int count, int axis) {
  static const NppStreamContext context = default_stream();
  const auto filter = axis == 0 ? nppiFilterColumn_32f_C1R_Ctx : nppiFilterRow_32f_C1R_Ctx;
  constexpr int bytes = sizeof(float);
  if (axis == 2) {
    return nppiFilter_32f_C1R_Ctx(input, input_pitch * bytes, output, output_pitch * bytes, {columns, rows}, taps,
                                  {count, count}, {count - 1, count - 1}, context);
  }
  return filter(input, input_pitch * bytes, output, output_pitch * bytes, {columns, rows}, taps, count, count - 1, context);
}

// Queues the median, the maximum or the erosion by `mask` (`kind` 0, 1, 2) of each square window of `side`, and returns
// an NPP status. Samples are u8, u16 or f32, as their `bytes` tell. The input is `side - 1` wider than the output.
extern "C" int rank(const void *input, const Npp8u *mask, void *output, Npp8u *scratch, int scratch_bytes, int rows,
                    int columns, int side, int bytes, int kind) {
  static const NppStreamContext context = default_stream();
  const int from = (columns + side - 1) * bytes, to = columns * bytes;
  const NppiSize region{columns, rows}, window{side, side};
  const auto median = [&](auto sample, auto measure, auto filter) {
    using Sample = decltype(sample);
    Npp32u needed = 0;
    measure(region, window, &needed, context);
    if (needed > static_cast<Npp32u>(scratch_bytes)) return NPP_MEMORY_ALLOCATION_ERR;
    return filter(static_cast<const Sample *>(input), from, static_cast<Sample *>(output), to, region, window,
                  NppiPoint{0, 0}, scratch, context);
  };
  if (kind == 0 && bytes == 1) return median(Npp8u{}, nppiFilterMedianGetBufferSize_8u_C1R_Ctx, nppiFilterMedian_8u_C1R_Ctx);
  if (kind == 0 && bytes == 2) return median(Npp16u{}, nppiFilterMedianGetBufferSize_16u_C1R_Ctx, nppiFilterMedian_16u_C1R_Ctx);
  if (kind == 0) return median(Npp32f{}, nppiFilterMedianGetBufferSize_32f_C1R_Ctx, nppiFilterMedian_32f_C1R_Ctx);
  if (kind == 1 && bytes == 4) {
    return nppiFilterMax_32f_C1R_Ctx(static_cast<const Npp32f *>(input), from, static_cast<Npp32f *>(output), to, region,
                                     window, {0, 0}, context);
  }
  if (kind == 2 && bytes == 2) {
    const Npp16u *centre = static_cast<const Npp16u *>(input) + side / 2 * (from / bytes + 1);
    return nppiErode_16u_C1R_Ctx(centre, from, static_cast<Npp16u *>(output), to, region, mask, window,
                                 {side / 2, side / 2}, context);
  }
  return NPP_NOT_SUPPORTED_MODE_ERROR;
}
