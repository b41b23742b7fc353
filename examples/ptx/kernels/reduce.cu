#include "grid.cuh"

// The sum of a warp's values, in its first lane.
__device__ float warp_sum(float value) {
  for (int distance = warpSize / 2; distance > 0; distance /= 2) {
    value += __shfl_down_sync(0xffffffff, value, distance);
  }
  return value;
}

// Adds all of x to *total. A block must be a whole number of warps.
extern "C" __global__ void sum(int n, const float *__restrict__ x, float *total) {
  __shared__ float warp_sums[32];
  int lane = threadIdx.x % warpSize;
  int warp = threadIdx.x / warpSize;
  int warps = blockDim.x / warpSize;

  float value = 0;
  for (int i = grid_x(); i < n; i += grid_width()) {
    value += x[i];
  }
  value = warp_sum(value);
  if (lane == 0) {
    warp_sums[warp] = value;
  }
  __syncthreads();

  if (warp == 0) {
    value = warp_sum(lane < warps ? warp_sums[lane] : 0);
    if (lane == 0) {
      atomicAdd(total, value);
    }
  }
}
