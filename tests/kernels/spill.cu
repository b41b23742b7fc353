__constant__ float table[64];

__device__ __noinline__ float pick(const float *values, int index) {
  float copy[20];
  for (int i = 0; i < 20; i++) {
    copy[i] = values[i];
  }
  return copy[index];
}

// Its bounds leave it 32 registers for 48 values.
extern "C" __global__ void __launch_bounds__(1024, 2) heavy(float *a, int n) {
  __shared__ float tile[100];
  float v[48];
#pragma unroll
  for (int i = 0; i < 48; i++) {
    v[i] = a[i * n + threadIdx.x];
  }
  tile[threadIdx.x] = v[0];
  __syncthreads();
  for (int k = 0; k < n; k++) {
#pragma unroll
    for (int i = 0; i < 48; i++) {
      v[i] = v[i] * v[(i + 7) % 48] + tile[k] * table[k];
    }
  }
  float sum = pick(a, n);
#pragma unroll
  for (int i = 0; i < 48; i++) {
    sum += v[i];
  }
  a[0] = sum;
}

extern "C" __global__ void light(double *a) { a[threadIdx.x] *= 3.3; }
