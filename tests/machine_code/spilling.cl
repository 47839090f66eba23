// Keeps more values alive than any card has registers, to show that the check can fail.
kernel void spilling(global float* data, int rounds) {
  const int item = get_global_id(0);
  float values[320];
#pragma unroll
  for (int i = 0; i < 320; ++i) values[i] = data[item + i * 4096];
  for (int pass = 0; pass < rounds; ++pass) {
#pragma unroll
    for (int i = 0; i < 320; ++i) values[i] += values[(i + 7) % 320] * data[pass];
  }
#pragma unroll
  for (int i = 0; i < 320; ++i) data[item + i * 4096] = values[i];
}
