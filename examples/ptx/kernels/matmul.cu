#include "grid.cuh"

// c = a * b for n by n matrices in row order. A block is TILE by TILE threads; build.rs defines TILE.
extern "C" __global__ void matmul(int n, const float *__restrict__ a, const float *__restrict__ b,
                                  float *__restrict__ c) {
  __shared__ float a_tile[TILE][TILE];
  __shared__ float b_tile[TILE][TILE];
  int row = grid_y(), column = grid_x();
  int y = threadIdx.y, x = threadIdx.x;

  float product = 0;
  for (int start = 0; start < n; start += TILE) {
    a_tile[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0;
    b_tile[y][x] = column < n && start + y < n ? b[(start + y) * n + column] : 0;
    __syncthreads();
    for (int k = 0; k < TILE; k++) {
      product += a_tile[y][k] * b_tile[k][x];
    }
    __syncthreads();
  }
  if (row < n && column < n) {
    c[row * n + column] = product;
  }
}
