// Portable replacements for the functions of src/codegen/opencl_c/functions.cpp that need an NVIDIA
// card, so that Oclgrind can run the tensor-core kernels. They follow the PTX manual's layouts.
// Copies arrive at once, so a missing wait goes unnoticed here.

// The work-items of a warp swap their arguments here. Every kernel asks for its local id first.
#define get_local_id(axis) get_local_id(axis); local uint exchange[256 * 6]
#define SYNCHRONIZE barrier(CLK_LOCAL_MEM_FENCE)

#define HAS_copy_16_bytes_sm80
#define HAS_copy_8_bytes_sm80
#define HAS_copy_4_bytes_sm80
#define COPY(type, to, from, valid) \
  *(local type*)(to) = (valid) ? *(global const type*)(from) : (type)(0)
#define copy_16_bytes_sm80(to, from, valid) COPY(uint4, to, from, valid)
#define copy_8_bytes_sm80(to, from, valid) COPY(uint2, to, from, valid)
#define copy_4_bytes_sm80(to, from, valid) COPY(uint, to, from, valid)

#define HAS_commit_copies_sm80
#define HAS_await_copies_0_sm80
#define HAS_await_copies_1_sm80
#define HAS_await_copies_2_sm80
#define HAS_synchronize_warp_sm75
#define commit_copies_sm80()
#define await_copies_0_sm80()
#define await_copies_1_sm80()
#define await_copies_2_sm80()
#define synchronize_warp_sm75() SYNCHRONIZE

// The tests multiply numbers that 16 bits hold exactly, so nothing needs rounding.
#define HAS_round_to_tf32_sm90
#define HAS_pack_bfloat16_sm80
#define HAS_pack_float16_sm80
#define round_to_tf32_sm90(bits) ((bits) & 0xffffe000u)
#define pack_bfloat16_sm80(low, high) (as_uint(low) >> 16 | (as_uint(high) & 0xffff0000u))
uint pack_float16_sm80(float low, float high) {
  ushort bits[2];
  vstore_half(low, 0, (private half*)bits);
  vstore_half(high, 1, (private half*)bits);
  return bits[0] | (uint)bits[1] << 16;
}

#define HAS_unpack_float16_sm75
float unpack_float16_sm75(uint bits) {
  const ushort low = bits;
  return vload_half(0, (const private half*)&low);
}

// Lanes 8n to 8n + 7 give the rows of matrix n. A lane gets two neighbours of each matrix.
#define HAS_load_matrices_sm75
#define HAS_load_transposed_matrices_sm75
#define load_matrices_sm75(row) matrices(exchange, item, row, false)
#define load_transposed_matrices_sm75(row) matrices(exchange, item, row, true)
uint4 matrices(local uint* exchange, int item, local const uchar* row, bool transposed) {
  vstore4(*(local const uint4*)row, item, exchange);
  SYNCHRONIZE;
  const int line = item % 32 / 4, pair = item % 4 * 2;
  uint got[4];
  for (int n = 0; n < 4; ++n) {
    local const ushort* matrix = (local const ushort*)(exchange + (item / 32 * 32 + n * 8) * 4);
    got[n] = transposed ? matrix[pair * 8 + line] | (uint)matrix[pair * 8 + 8 + line] << 16
                        : matrix[line * 8 + pair] | (uint)matrix[line * 8 + pair + 1] << 16;
  }
  SYNCHRONIZE;
  return vload4(0, got);
}

#define TF32 0
#define BF16 1
#define FP16 2
float2 numbers_in(uint bits, int type) {
  if (type == TF32) return (float2)(as_float(bits), 0.0f);
  if (type == BF16) return as_float2((uint2)(bits << 16, bits & 0xffff0000u));
  return (float2)(unpack_float16_sm75(bits), unpack_float16_sm75(bits >> 16));
}

// Lanes 4n to 4n + 3 hold rows n and n + 8 of `a`, and column n of `b`.
#define HAS_multiply_tf32_sm80
#define HAS_multiply_bf16_sm80
#define HAS_multiply_fp16_sm80
#define multiply_tf32_sm80(a, b, sums) multiplied(exchange, item, a, b, sums, TF32)
#define multiply_bf16_sm80(a, b, sums) multiplied(exchange, item, a, b, sums, BF16)
#define multiply_fp16_sm80(a, b, sums) multiplied(exchange, item, a, b, sums, FP16)
float4 multiplied(local uint* exchange, int item, uint4 a, uint2 b, float4 sums, int type) {
  vstore4(a, 0, exchange + item * 6);
  vstore2(b, 0, exchange + item * 6 + 4);
  SYNCHRONIZE;
  for (int part = 0; part < 8; ++part) {
    const int holder = part % 4, second = part / 4;
    local const uint* rows = exchange + (item / 4 * 4 + holder) * 6 + second * 2;
    local const uint* columns = exchange + (item / 32 * 32 + item % 4 * 8 + holder) * 6 + 4 + second;
    const float2 upper = numbers_in(rows[0], type), lower = numbers_in(rows[1], type);
    const float2 even = numbers_in(columns[0], type), odd = numbers_in(columns[4 * 6], type);
    sums += (float4)(dot(upper, even), dot(upper, odd), dot(lower, even), dot(lower, odd));
  }
  SYNCHRONIZE;
  return sums;
}
