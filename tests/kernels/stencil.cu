// A 5 by 5 stencil that needs no header.
extern "C" __attribute__((global)) void stencil(const float *__restrict__ in, const float *__restrict__ weights,
                                                float *__restrict__ out, int width) {
  int x = __nvvm_read_ptx_sreg_ctaid_x() * __nvvm_read_ptx_sreg_ntid_x() + __nvvm_read_ptx_sreg_tid_x();
  int y = __nvvm_read_ptx_sreg_ctaid_y() * __nvvm_read_ptx_sreg_ntid_y() + __nvvm_read_ptx_sreg_tid_y();
  float total = 0;
  for (int dy = 0; dy < 5; dy++) {
    for (int dx = 0; dx < 5; dx++) {
      total += weights[dy * 5 + dx] * in[(y + dy) * width + x + dx];
    }
  }
  out[y * width + x] = total;
}
