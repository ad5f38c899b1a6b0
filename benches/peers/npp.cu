// A rival: NPP's filters along rows, columns, or both. rivals.py prepares, times and checks them.

#include <cuda_runtime.h>
#include <nppi_filtering_functions.h>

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
