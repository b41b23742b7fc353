// The part of CUDA that kdump supplies to clang when no CUDA toolkit is installed.
#pragma once
// Only a system header may overload the C++ library's constexpr functions for the device.
#pragma clang system_header
#define KDUMP_NO_TOOLKIT 1
#define __CUDACC__ 1

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __attribute__((managed))
#define __grid_constant__ __attribute__((grid_constant))
#define __forceinline__ __inline__ __attribute__((always_inline))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#define __align__(n) __attribute__((aligned(n)))

// `nodebug` charges these functions' instructions to the caller's line.
#define KDUMP_INLINE __inline__ __attribute__((always_inline, nodebug))
#define KDUMP_DEVICE static __device__ KDUMP_INLINE
#define KDUMP_BOTH static __host__ __device__ KDUMP_INLINE

#include <stddef.h>
#include <stdint.h>

// Vector types, aligned as the toolkit's are.
#define KDUMP_VECTORS(name, T)                                                   \
  struct name##1 { T x; };                                                       \
  struct __align__(2 * sizeof(T)) name##2 { T x, y; };                           \
  struct name##3 { T x, y, z; };                                                 \
  struct __align__(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
  KDUMP_BOTH name##1 make_##name##1(T x) { return {x}; }                         \
  KDUMP_BOTH name##2 make_##name##2(T x, T y) { return {x, y}; }                 \
  KDUMP_BOTH name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }         \
  KDUMP_BOTH name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
KDUMP_VECTORS(char, signed char)
KDUMP_VECTORS(uchar, unsigned char)
KDUMP_VECTORS(short, short)
KDUMP_VECTORS(ushort, unsigned short)
KDUMP_VECTORS(int, int)
KDUMP_VECTORS(uint, unsigned)
KDUMP_VECTORS(long, long)
KDUMP_VECTORS(ulong, unsigned long)
KDUMP_VECTORS(longlong, long long)
KDUMP_VECTORS(ulonglong, unsigned long long)
KDUMP_VECTORS(float, float)
KDUMP_VECTORS(double, double)

struct dim3 {
  unsigned x, y, z;
  __host__ __device__ constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  __host__ __device__ constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
  __host__ __device__ constexpr operator uint3() const { return {x, y, z}; }
};

// Thread and block indices. clang's own header declares them, and leaves their conversions to the runtime's.
#include <__clang_cuda_builtin_vars.h>
#define KDUMP_CONVERSIONS(type)                                                 \
  __device__ KDUMP_INLINE type::operator dim3() const { return dim3(x, y, z); } \
  __device__ KDUMP_INLINE type::operator uint3() const { return {x, y, z}; }
KDUMP_CONVERSIONS(__cuda_builtin_threadIdx_t)
KDUMP_CONVERSIONS(__cuda_builtin_blockIdx_t)
KDUMP_CONVERSIONS(__cuda_builtin_blockDim_t)
KDUMP_CONVERSIONS(__cuda_builtin_gridDim_t)

// Barriers and votes. `__syncthreads` is built into clang.
KDUMP_DEVICE void __syncwarp(unsigned mask = ~0u) { __nvvm_bar_warp_sync(mask); }
KDUMP_DEVICE int __syncthreads_count(int p) { return __nvvm_bar0_popc(p); }
KDUMP_DEVICE int __syncthreads_and(int p) { return __nvvm_bar0_and(p); }
KDUMP_DEVICE int __syncthreads_or(int p) { return __nvvm_bar0_or(p); }
KDUMP_DEVICE void __threadfence_block() { __nvvm_membar_cta(); }
KDUMP_DEVICE void __threadfence() { __nvvm_membar_gl(); }
KDUMP_DEVICE void __threadfence_system() { __nvvm_membar_sys(); }
KDUMP_DEVICE int __all_sync(unsigned mask, int p) { return __nvvm_vote_all_sync(mask, p); }
KDUMP_DEVICE int __any_sync(unsigned mask, int p) { return __nvvm_vote_any_sync(mask, p); }
KDUMP_DEVICE unsigned __ballot_sync(unsigned mask, int p) { return __nvvm_vote_ballot_sync(mask, p); }
KDUMP_DEVICE unsigned __activemask() {
  unsigned mask;
  asm volatile("activemask.b32 %0;" : "=r"(mask));
  return mask;
}
KDUMP_DEVICE void __trap() { asm volatile("trap;"); }

// Shuffles move a value 32 bits at a time. The last operand holds the lanes that name a segment, and its edge.
#define KDUMP_SHUFFLE(name, mode, edge)                                                           \
  template <class T> KDUMP_DEVICE auto name(unsigned mask, T value, int lane, int width = 32)     \
      -> decltype(+value) {                                                                       \
    auto wide = +value;                                                                           \
    int words[sizeof(wide) / 4];                                                                  \
    __builtin_memcpy(words, &wide, sizeof(wide));                                                 \
    for (int &word : words)                                                                       \
      word = __nvvm_shfl_sync_##mode##_i32(mask, word, lane, (32 - width) << 8 | edge);           \
    __builtin_memcpy(&wide, words, sizeof(wide));                                                 \
    return wide;                                                                                  \
  }
KDUMP_SHUFFLE(__shfl_sync, idx, 31)
KDUMP_SHUFFLE(__shfl_up_sync, up, 0)
KDUMP_SHUFFLE(__shfl_down_sync, down, 31)
KDUMP_SHUFFLE(__shfl_xor_sync, bfly, 31)

// Atomics. clang's builtins take the signed type of each width, except where the sign matters.
#define KDUMP_ATOMIC(name, T, builtin, As) \
  KDUMP_DEVICE T name(T *address, T value) { return builtin((As *)address, value); }
#define KDUMP_INTEGER_ATOMICS(T, suffix, ordered, Signed)                         \
  KDUMP_ATOMIC(atomicAdd, T, __nvvm_atom_add_gen_##suffix, Signed)                \
  KDUMP_ATOMIC(atomicSub, T, __nvvm_atom_sub_gen_##suffix, Signed)                \
  KDUMP_ATOMIC(atomicExch, T, __nvvm_atom_xchg_gen_##suffix, Signed)              \
  KDUMP_ATOMIC(atomicAnd, T, __nvvm_atom_and_gen_##suffix, Signed)                \
  KDUMP_ATOMIC(atomicOr, T, __nvvm_atom_or_gen_##suffix, Signed)                  \
  KDUMP_ATOMIC(atomicXor, T, __nvvm_atom_xor_gen_##suffix, Signed)                \
  KDUMP_ATOMIC(atomicMin, T, __nvvm_atom_min_gen_##ordered, T)                    \
  KDUMP_ATOMIC(atomicMax, T, __nvvm_atom_max_gen_##ordered, T)                    \
  KDUMP_DEVICE T atomicCAS(T *address, T expected, T value) {                     \
    return __nvvm_atom_cas_gen_##suffix((Signed *)address, expected, value);      \
  }
KDUMP_INTEGER_ATOMICS(int, i, i, int)
KDUMP_INTEGER_ATOMICS(unsigned, i, ui, int)
KDUMP_INTEGER_ATOMICS(long long, ll, ll, long long)
KDUMP_INTEGER_ATOMICS(unsigned long long, ll, ull, long long)
KDUMP_ATOMIC(atomicInc, unsigned, __nvvm_atom_inc_gen_ui, unsigned)
KDUMP_ATOMIC(atomicDec, unsigned, __nvvm_atom_dec_gen_ui, unsigned)
KDUMP_ATOMIC(atomicAdd, float, __nvvm_atom_add_gen_f, float)
#if __CUDA_ARCH__ >= 600
KDUMP_ATOMIC(atomicAdd, double, __nvvm_atom_add_gen_d, double)
#endif

// Bits and loads.
#define KDUMP_REINTERPRET(name, From, To) \
  KDUMP_DEVICE To name(From x) { return __builtin_bit_cast(To, x); }
KDUMP_REINTERPRET(__float_as_int, float, int)
KDUMP_REINTERPRET(__float_as_uint, float, unsigned)
KDUMP_REINTERPRET(__int_as_float, int, float)
KDUMP_REINTERPRET(__uint_as_float, unsigned, float)
KDUMP_REINTERPRET(__double_as_longlong, double, long long)
KDUMP_REINTERPRET(__longlong_as_double, long long, double)
KDUMP_DEVICE float atomicExch(float *address, float value) {
  return __int_as_float(atomicExch((int *)address, __float_as_int(value)));
}
KDUMP_DEVICE int __popc(unsigned x) { return __builtin_popcount(x); }
KDUMP_DEVICE int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
KDUMP_DEVICE int __clz(int x) { return x ? __builtin_clz(x) : 32; }
KDUMP_DEVICE int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
KDUMP_DEVICE int __ffs(int x) { return __builtin_ffs(x); }
KDUMP_DEVICE int __ffsll(long long x) { return __builtin_ffsll(x); }
KDUMP_DEVICE unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }
KDUMP_DEVICE unsigned __umulhi(unsigned a, unsigned b) { return __nvvm_mulhi_ui(a, b); }
template <class T> KDUMP_DEVICE T __ldg(const T *address) { return *address; }

// The math that is an instruction or two.
#define KDUMP_MATH(name, parameters, arguments)                                      \
  KDUMP_DEVICE float name##f parameters(float) { return __builtin_##name##f arguments; } \
  KDUMP_DEVICE float name parameters(float) { return __builtin_##name##f arguments; }    \
  KDUMP_DEVICE double name parameters(double) { return __builtin_##name arguments; }
#define KDUMP_ONE(T) (T x)
#define KDUMP_TWO(T) (T x, T y)
#define KDUMP_THREE(T) (T x, T y, T z)
KDUMP_MATH(fabs, KDUMP_ONE, (x))
KDUMP_MATH(sqrt, KDUMP_ONE, (x))
KDUMP_MATH(floor, KDUMP_ONE, (x))
KDUMP_MATH(ceil, KDUMP_ONE, (x))
KDUMP_MATH(trunc, KDUMP_ONE, (x))
KDUMP_MATH(round, KDUMP_ONE, (x))
KDUMP_MATH(rint, KDUMP_ONE, (x))
KDUMP_MATH(nearbyint, KDUMP_ONE, (x))
KDUMP_MATH(fmin, KDUMP_TWO, (x, y))
KDUMP_MATH(fmax, KDUMP_TWO, (x, y))
KDUMP_MATH(copysign, KDUMP_TWO, (x, y))
KDUMP_MATH(fma, KDUMP_THREE, (x, y, z))
#define KDUMP_REAL(T)                                                  \
  KDUMP_DEVICE bool isnan(T x) { return __builtin_isnan(x); }          \
  KDUMP_DEVICE bool isinf(T x) { return __builtin_isinf(x); }          \
  KDUMP_DEVICE bool isfinite(T x) { return __builtin_isfinite(x); }    \
  KDUMP_DEVICE T abs(T x) { return fabs(x); }                          \
  KDUMP_DEVICE T min(T x, T y) { return fmin(x, y); }                  \
  KDUMP_DEVICE T max(T x, T y) { return fmax(x, y); }
KDUMP_REAL(float)
KDUMP_REAL(double)
#define KDUMP_ORDERED(T, X, Y)                                       \
  KDUMP_DEVICE T min(X x, Y y) { return (T)x < (T)y ? x : y; }       \
  KDUMP_DEVICE T max(X x, Y y) { return (T)x > (T)y ? x : y; }
#define KDUMP_INTEGER(T)                                \
  KDUMP_DEVICE T abs(T x) { return x < 0 ? -x : x; }    \
  KDUMP_ORDERED(T, T, T)                                \
  KDUMP_ORDERED(unsigned T, unsigned T, unsigned T)     \
  KDUMP_ORDERED(unsigned T, unsigned T, T)              \
  KDUMP_ORDERED(unsigned T, T, unsigned T)
KDUMP_INTEGER(int)
KDUMP_INTEGER(long)
KDUMP_INTEGER(long long)
KDUMP_DEVICE float rsqrtf(float x) { return __nvvm_rsqrt_approx_f(x); }
KDUMP_DEVICE double rsqrt(double x) { return __nvvm_rsqrt_approx_d(x); }
KDUMP_DEVICE float __saturatef(float x) { return __nvvm_saturate_f(x); }
KDUMP_DEVICE float __fdividef(float x, float y) { return __nvvm_div_approx_f(x, y); }
KDUMP_DEVICE float __sinf(float x) { return __nvvm_sin_approx_f(x); }
KDUMP_DEVICE float __cosf(float x) { return __nvvm_cos_approx_f(x); }
KDUMP_DEVICE float __log2f(float x) { return __nvvm_lg2_approx_f(x); }
KDUMP_DEVICE float __logf(float x) { return __log2f(x) * 0.693147182f; }
KDUMP_DEVICE float __expf(float x) { return __nvvm_ex2_approx_f(x * 1.44269502f); }

// The C library's names in `std` mean the device's functions too.
namespace std {
using ::abs, ::ceil, ::copysign, ::fabs, ::floor, ::fma, ::fmax, ::fmin, ::isfinite, ::isinf, ::isnan, ::nearbyint;
using ::rint, ::round, ::sqrt, ::trunc;
}

// The rest of the math is in libdevice. Left to the C++ library, it would crash the back end or lose accuracy.
#define KDUMP_LACKING(name, parameters)                                                                      \
  __device__ float name##f parameters(float) __attribute__((unavailable("it needs the CUDA toolkit")));      \
  __device__ float name parameters(float) __attribute__((unavailable("it needs the CUDA toolkit")));         \
  __device__ double name parameters(double) __attribute__((unavailable("it needs the CUDA toolkit")));       \
  namespace std { using ::name; }
KDUMP_LACKING(acos, KDUMP_ONE)
KDUMP_LACKING(acosh, KDUMP_ONE)
KDUMP_LACKING(asin, KDUMP_ONE)
KDUMP_LACKING(asinh, KDUMP_ONE)
KDUMP_LACKING(atan, KDUMP_ONE)
KDUMP_LACKING(atanh, KDUMP_ONE)
KDUMP_LACKING(cbrt, KDUMP_ONE)
KDUMP_LACKING(cos, KDUMP_ONE)
KDUMP_LACKING(cosh, KDUMP_ONE)
KDUMP_LACKING(erf, KDUMP_ONE)
KDUMP_LACKING(erfc, KDUMP_ONE)
KDUMP_LACKING(exp, KDUMP_ONE)
KDUMP_LACKING(exp2, KDUMP_ONE)
KDUMP_LACKING(expm1, KDUMP_ONE)
KDUMP_LACKING(lgamma, KDUMP_ONE)
KDUMP_LACKING(log, KDUMP_ONE)
KDUMP_LACKING(log10, KDUMP_ONE)
KDUMP_LACKING(log1p, KDUMP_ONE)
KDUMP_LACKING(log2, KDUMP_ONE)
KDUMP_LACKING(sin, KDUMP_ONE)
KDUMP_LACKING(sinh, KDUMP_ONE)
KDUMP_LACKING(tan, KDUMP_ONE)
KDUMP_LACKING(tanh, KDUMP_ONE)
KDUMP_LACKING(tgamma, KDUMP_ONE)
KDUMP_LACKING(atan2, KDUMP_TWO)
KDUMP_LACKING(fmod, KDUMP_TWO)
KDUMP_LACKING(hypot, KDUMP_TWO)
KDUMP_LACKING(pow, KDUMP_TWO)
KDUMP_LACKING(remainder, KDUMP_TWO)

// The driver supplies these.
extern "C" {
__device__ int printf(const char *format, ...);
__device__ void *malloc(size_t size);
__device__ void free(void *memory);
__device__ void __assertfail(const char *text, const char *file, unsigned line, const char *function, size_t unit);
KDUMP_DEVICE void __assert_fail(const char *text, const char *file, unsigned line, const char *function) {
  __assertfail(text, file, line, function, 1);
}
KDUMP_DEVICE void *memcpy(void *to, const void *from, size_t size) { return __builtin_memcpy(to, from, size); }
KDUMP_DEVICE void *memset(void *to, int byte, size_t size) { return __builtin_memset(to, byte, size); }
}

// What `kernel<<<…>>>` needs to be parsed in host code, which is not compiled without the toolkit.
typedef struct CUstream_st *cudaStream_t;
extern "C" int cudaConfigureCall(dim3 grid, dim3 block, size_t shared = 0, cudaStream_t stream = 0);
extern "C" unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared = 0, void *stream = 0);

// The toolkit's header brings these in, and kernels rely on INFINITY and the like. A machine may lack them.
#if __has_include(<cmath>)
#include <math.h>
#endif

#undef KDUMP_ATOMIC
#undef KDUMP_BOTH
#undef KDUMP_CONVERSIONS
#undef KDUMP_DEVICE
#undef KDUMP_INLINE
#undef KDUMP_INTEGER
#undef KDUMP_INTEGER_ATOMICS
#undef KDUMP_LACKING
#undef KDUMP_MATH
#undef KDUMP_ONE
#undef KDUMP_ORDERED
#undef KDUMP_REAL
#undef KDUMP_REINTERPRET
#undef KDUMP_SHUFFLE
#undef KDUMP_THREE
#undef KDUMP_TWO
#undef KDUMP_VECTORS
