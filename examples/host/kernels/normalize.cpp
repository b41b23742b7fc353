#include <algorithm>
#include <cstddef>

// Try `cargo kdump show reciprocal`, which finds it inside `normalize`.
KDUMP_TAG("reciprocal") static float inverse(float x) { return x == 0 ? 0 : 1 / x; }

// Scales the values so that the largest is one.
extern "C" void normalize(float *values, std::size_t count) {
  float scale = count == 0 ? 0 : inverse(*std::max_element(values, values + count));
  for (std::size_t i = 0; i < count; i++) {
    values[i] *= scale;
  }
}
