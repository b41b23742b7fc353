#include "grid.cuh"

// y = a * x + y
extern "C" __global__ void saxpy(int n, float a, const float *__restrict__ x, float *__restrict__ y) {
  int i = grid_x();
  if (i < n) {
    y[i] = a * x[i] + y[i];
  }
}
