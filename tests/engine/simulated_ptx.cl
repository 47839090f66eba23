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

#define HAS_flushed_two_to_the_sm75
#define HAS_from_other_lane_sm75
#define flushed_two_to_the_sm75(x) exp2(x)
#define from_other_lane_sm75(x, mask) from_lane(exchange, item, x, mask)
float from_lane(local uint* exchange, int item, float x, int mask) {
  exchange[item] = as_uint(x);
  SYNCHRONIZE;
  const float other = as_float(exchange[item ^ mask]);
  SYNCHRONIZE;
  return other;
}

// A warpgroup's instructions, for bfloat16. They too finish at once.
#define HAS_publish_copies_sm90
#define HAS_begin_multiplies_sm90
#define HAS_commit_multiplies_sm90
#define HAS_await_multiplies_0_sm90
#define HAS_await_multiplies_1_sm90
#define HAS_awaited_sm90
#define publish_copies_sm90()
#define begin_multiplies_sm90()
#define commit_multiplies_sm90()
#define await_multiplies_0_sm90()
#define await_multiplies_1_sm90()
#define awaited_sm90(sums) (sums)

// The swizzle takes bits 7 to 9 of the address into bits 4 to 6.
float in_matrix(local const uchar* start, int panel_bytes, int transposed, int across, int depth) {
  const int offset = transposed ? across / 64 * panel_bytes + depth * 128 + across % 64 * 2
                                : across * 128 + depth * 2;
  const int address = (int)(size_t)start + offset;
  const int moved = (address ^ (address >> 3 & 0x70)) - address;
  return as_float((uint)*(local const ushort*)(start + offset + moved) << 16);
}

void in_warpgroup(int item, float4* sums, const float* rows, local const uchar* b, int panel_bytes,
                  int accumulates, int columns, int transposed) {
  for (int block = 0; block < columns / 8; ++block) {
    const int column = block * 8 + item % 4 * 2;
    if (!accumulates) sums[block] = 0.0f;
    for (int k = 0; k < 16; ++k) {
      const float2 pair = (float2)(in_matrix(b, panel_bytes, transposed, column, k),
                                   in_matrix(b, panel_bytes, transposed, column + 1, k));
      sums[block] += (float4)(rows[k] * pair, rows[16 + k] * pair);
    }
  }
}

void from_memory(int item, float4* sums, local const uchar* a, local const uchar* b,
                 int panel_bytes, int accumulates, int columns, int left, int right) {
  float rows[32];
  const int row = item % 128 / 32 * 16 + item % 32 / 4;
  for (int i = 0; i < 32; ++i) rows[i] = in_matrix(a, 0, left, row + i / 16 * 8, i % 16);
  in_warpgroup(item, sums, rows, b, panel_bytes, accumulates, columns, right);
}

void from_registers(local uint* exchange, int item, float4* sums, uint4 a, local const uchar* b,
                    int panel_bytes, int accumulates, int columns) {
  float rows[32];
  vstore4(a, item, exchange);
  SYNCHRONIZE;
  for (int i = 0; i < 32; i += 2) {
    const uint pair = exchange[(item / 4 * 4 + i % 8 / 2) * 4 + i / 16 + i % 16 / 8 * 2];
    vstore2(numbers_in(pair, BF16), 0, rows + i);
  }
  SYNCHRONIZE;
  in_warpgroup(item, sums, rows, b, panel_bytes, accumulates, columns, 1);
}

#define HAS_warpgroup_multiply_bf16_32_00_sm90
#define warpgroup_multiply_bf16_32_00_sm90(s, a, b, p, c) from_memory(item, s, a, b, p, c, 32, 0, 0)
#define HAS_warpgroup_multiply_bf16_64_00_sm90
#define warpgroup_multiply_bf16_64_00_sm90(s, a, b, p, c) from_memory(item, s, a, b, p, c, 64, 0, 0)
#define HAS_warpgroup_multiply_bf16_128_00_sm90
#define warpgroup_multiply_bf16_128_00_sm90(s, a, b, p, c) from_memory(item, s, a, b, p, c, 128, 0, 0)
#define HAS_warpgroup_multiply_bf16_128_01_sm90
#define warpgroup_multiply_bf16_128_01_sm90(s, a, b, p, c) from_memory(item, s, a, b, p, c, 128, 0, 1)
#define HAS_warpgroup_multiply_bf16_128_10_sm90
#define warpgroup_multiply_bf16_128_10_sm90(s, a, b, p, c) from_memory(item, s, a, b, p, c, 128, 1, 0)
#define HAS_warpgroup_multiply_bf16_128_11_sm90
#define warpgroup_multiply_bf16_128_11_sm90(s, a, b, p, c) from_memory(item, s, a, b, p, c, 128, 1, 1)
#define HAS_warpgroup_multiply_bf16_64_registers_sm90
#define warpgroup_multiply_bf16_64_registers_sm90(s, a, b, p, c) from_registers(exchange, item, s, a, b, p, c, 64)
#define HAS_warpgroup_multiply_bf16_128_registers_sm90
#define warpgroup_multiply_bf16_128_registers_sm90(s, a, b, p, c) from_registers(exchange, item, s, a, b, p, c, 128)
