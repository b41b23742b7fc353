#include "grid.cuh"

// Each pixel of an n by n image becomes the mean of the 3 by 3 around it. Edges repeat outwards.
extern "C" __global__ void blur(int n, const float *__restrict__ image, float *__restrict__ blurred) {
  int row = grid_y(), column = grid_x();
  if (row >= n || column >= n) {
    return;
  }
  float total = 0;
  for (int dy = -1; dy <= 1; dy++) {
    for (int dx = -1; dx <= 1; dx++) {
      total += image[min(max(row + dy, 0), n - 1) * n + min(max(column + dx, 0), n - 1)];
    }
  }
  blurred[row * n + column] = total / 9;
}
