// CUB's histogram, sum and prefix sum, checked and timed as src/main.rs does it for the example's.
// Prints the median microseconds of a call for each, one to a line.
// Usage: rival LEN INPUTS CALLS SAMPLES

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

#include <cub/device/device_histogram.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>

using Words = std::vector<uint32_t>;

static int len, inputs, calls, samples;

static void fail(const char* reason) {
    std::fprintf(stderr, "rival: %s\n", reason);
    std::exit(1);
}

static void check(cudaError_t error) {
    if (error != cudaSuccess) fail(cudaGetErrorString(error));
}

template <class T>
static T* upload(const std::vector<T>& values) {
    T* copy;
    check(cudaMalloc(&copy, values.size() * sizeof(T)));
    check(cudaMemcpy(copy, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
    return copy;
}

// `run(scratch, scratch_bytes, input, output)` is one call of CUB, on the input of that number.
template <class Run>
static void measure(const std::vector<Words>& expected, Run run) {
    std::vector<uint32_t*> outputs;
    for (const Words& words : expected) outputs.push_back(upload(Words(words.size())));
    size_t bytes = 0;
    check(run(nullptr, bytes, 0, outputs[0]));
    void* scratch = upload(std::vector<char>(bytes));

    cudaEvent_t start, end;
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&end));
    std::vector<float> milliseconds(samples);
    for (float& time : milliseconds) {
        check(cudaEventRecord(start));
        for (int call = 0; call < calls; call++) check(run(scratch, bytes, call % inputs, outputs[call % inputs]));
        check(cudaEventRecord(end));
        check(cudaEventSynchronize(end));
        check(cudaEventElapsedTime(&time, start, end));
    }

    for (int input = 0; input < inputs; input++) {
        Words found(expected[input].size());
        check(cudaMemcpy(found.data(), outputs[input], 4 * found.size(), cudaMemcpyDeviceToHost));
        if (found != expected[input]) fail("a wrong result");
    }
    std::sort(milliseconds.begin(), milliseconds.end());
    std::printf("%f\n", milliseconds[samples / 2] * 1e3 / calls);
}

int main(int count, char** arguments) {
    if (count != 5) fail("usage: rival LEN INPUTS CALLS SAMPLES");
    for (int* number : {&len, &inputs, &calls, &samples}) {
        *number = std::atoi(*++arguments);
        if (*number < 1) fail("every argument is a positive number");
    }
    std::fprintf(stderr, "CUB %d.%d.%d\n", CUB_MAJOR_VERSION, CUB_MINOR_VERSION, CUB_SUBMINOR_VERSION);

    std::vector<const uint32_t*> words;
    std::vector<const uint8_t*> bytes;
    std::vector<Words> counts, totals, running;
    for (int input = 0; input < inputs; input++) {
        Words values(len), histogram(256);
        std::vector<uint8_t> top_bytes(len);
        uint64_t state = input;
        for (int at = 0; at < len; at++) {
            state = state * 0x9e3779b97f4a7c15 + 1;
            values[at] = state >> 32;
            histogram[top_bytes[at] = state >> 56]++;
        }
        words.push_back(upload(values));
        bytes.push_back(upload(top_bytes));
        std::partial_sum(values.begin(), values.end(), values.begin());
        counts.push_back(histogram);
        totals.push_back({values.back()});
        running.push_back(std::move(values));
    }

    measure(counts, [&](void* scratch, size_t& size, int input, uint32_t* output) {
        return cub::DeviceHistogram::HistogramEven(scratch, size, bytes[input], output, 257, 0, 256, len);
    });
    measure(totals, [&](void* scratch, size_t& size, int input, uint32_t* output) {
        return cub::DeviceReduce::Sum(scratch, size, words[input], output, len);
    });
    measure(running, [&](void* scratch, size_t& size, int input, uint32_t* output) {
        return cub::DeviceScan::InclusiveSum(scratch, size, words[input], output, len);
    });
}
