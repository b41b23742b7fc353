#include <cuda_runtime.h>
#include <stddef.h>

constexpr unsigned BINS = 256;

// Each block of BINS threads counts in shared memory, then adds its counts to the total.
__global__ void count_bytes(const unsigned char *bytes, size_t length, unsigned *counts) {
  __shared__ unsigned block_counts[BINS];
  block_counts[threadIdx.x] = 0;
  __syncthreads();
  for (size_t i = blockIdx.x * BINS + threadIdx.x; i < length; i += gridDim.x * BINS) {
    atomicAdd(&block_counts[bytes[i]], 1);
  }
  __syncthreads();
  atomicAdd(&counts[threadIdx.x], block_counts[threadIdx.x]);
}

extern "C" int gpu_count() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess ? count : 0;
}

// Counts how often each byte occurs. Returns null, or the runtime's message for what went wrong.
extern "C" const char *histogram(const unsigned char *bytes, size_t length, unsigned counts[BINS]) {
  const size_t counts_size = BINS * sizeof(unsigned);
  unsigned *gpu_counts = nullptr;
  cudaError_t status = cudaMalloc(&gpu_counts, counts_size + length);
  if (status == cudaSuccess) {
    unsigned char *gpu_bytes = reinterpret_cast<unsigned char *>(gpu_counts + BINS);
    cudaMemset(gpu_counts, 0, counts_size);
    cudaMemcpy(gpu_bytes, bytes, length, cudaMemcpyHostToDevice);
    count_bytes<<<64, BINS>>>(gpu_bytes, length, gpu_counts);
    cudaMemcpy(counts, gpu_counts, counts_size, cudaMemcpyDeviceToHost);
    cudaFree(gpu_counts);
    status = cudaGetLastError();
  }
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
