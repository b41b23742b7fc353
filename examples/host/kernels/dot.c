#include <stddef.h>
#include <stdint.h>

// Try `cargo kdump show dot --stage analysis`.
int32_t dot(const int16_t *a, const int16_t *b, size_t count) {
  int32_t total = 0;
  for (size_t i = 0; i < count; i++) {
    total += a[i] * b[i];
  }
  return total;
}
