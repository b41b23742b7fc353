// The least of Microsoft's C and C++ libraries that CUDA's own headers need. Every other header only includes this.
#pragma once

#define _CRTIMP
#define _ACRTIMP
#define __CRTDECL __cdecl
#define _CRT_ALIGN(bytes) __declspec(align(bytes))
#define _STD_BEGIN namespace std {
#define _STD_END }
#define NULL 0
#define INT_MAX 2147483647

using size_t = unsigned long long;
using ptrdiff_t = long long;
using clock_t = long;
struct FILE;

extern "C" {
int atexit(void (*function)());
double _j0(double x), _j1(double x), _jn(int order, double x), _y0(double x), _y1(double x), _yn(int order, double x);
[[noreturn]] void exit(int status);
unsigned short _byteswap_ushort(unsigned short value);
unsigned long _byteswap_ulong(unsigned long value);
unsigned long long _byteswap_uint64(unsigned long long value);
}

template <class T> bool isfinite(T value) noexcept;
template <class T> bool isinf(T value) noexcept;
template <class T> bool isnan(T value) noexcept;

namespace std {
using ::size_t;
template <bool, class T> using enable_if_t = T;
template <class> constexpr bool is_arithmetic_v = true;
template <class, class> using _Common_float_type_t = double;
template <class T> T &&forward(T &value);
}
