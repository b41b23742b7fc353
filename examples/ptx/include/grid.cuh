#pragma once

// This thread's place in a grid of one or two dimensions.
__device__ inline int grid_x() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline int grid_y() { return blockIdx.y * blockDim.y + threadIdx.y; }

// The number of threads along x, for loops that cover more items than there are threads.
__device__ inline int grid_width() { return gridDim.x * blockDim.x; }
