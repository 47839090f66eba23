// Portable replacements for AMD's WMMA and Intel's XMX instructions, so that Oclgrind can run the
// kernels that use them. Only the instructions are replaced: the kernels' own loads and stores must
// meet the register layouts of AMD's Matrix Instruction Calculator and of
// cl_intel_subgroup_matrix_multiply_accumulate.

// Each work-item publishes eight words of either operand here. Every kernel asks for its id first.
#define get_local_id(axis) get_local_id(axis); local uint exchange[256 * 16]
#define SYNCHRONIZE barrier(CLK_LOCAL_MEM_FENCE)
#define __builtin_amdgcn_wave_barrier() SYNCHRONIZE
#define __builtin_amdgcn_sched_barrier(mask) (void)0
#define sub_group_barrier(flags) SYNCHRONIZE
#define intel_reqd_sub_group_size(size) vec_type_hint(float)

// Oclgrind has no vectors of halves, and the bits are all that matters.
#undef as_half16
#undef as_half8
#define as_half16(bits) (bits)
#define as_half8(bits) (bits)

#define WMMA 0
#define WMMA_GFX12 1
#define XMX8 2
#define XMX16 3

// The nth 16-bit value in the registers of a lane's left (0) or right (1) operand.
float held(local const uint* subgroup, int lane, int operand, int n, bool is_half) {
  local const ushort* values = (local const ushort*)(subgroup + lane * 16 + operand * 8);
  return is_half ? vload_half(n, (local const half*)values) : as_float((uint)values[n] << 16);
}

// The product at depth k for component i of a lane's sums.
float term(local const uint* subgroup, int unit, int lane, int i, int k, bool is_half) {
  const int column = lane % 16, upper = lane / 16;
  if (unit == WMMA) {
    // Both halves of a wave must hold the whole operands.
    return held(subgroup, upper * 16 + 2 * i + upper, 0, k, is_half) *
           held(subgroup, lane, 1, k, is_half);
  }
  if (unit == WMMA_GFX12) {
    const int holders = k / 4 % 2 * 16, n = k / 8 * 4 + k % 4;
    return held(subgroup, holders + upper * 8 + i, 0, n, is_half) *
           held(subgroup, holders + column, 1, n, is_half);
  }
  const float left = unit == XMX8 ? held(subgroup, k / 2, 0, 2 * i + k % 2, is_half)
                                  : held(subgroup, k, 0, i, is_half);
  return left * held(subgroup, lane, 1, k, is_half);
}

float8 multiplied(local uint* exchange, int item, int unit, bool is_half, uint8 left, uint8 right,
                  float8 sums) {
  const int size = unit == XMX8 ? 8 : unit == XMX16 ? 16 : 32;
  vstore16((uint16)(left, right), item, exchange);
  SYNCHRONIZE;
  float added[8] = {0};
  for (int n = 0; n < 8 * 16; ++n) {
    added[n / 16] += term(exchange + item / size * size * 16, unit, item % size, n / 16, n % 16, is_half);
  }
  SYNCHRONIZE;
  return sums + vload8(0, added);
}

uint8 __attribute__((overloadable)) words(uint8 x) { return x; }
uint8 __attribute__((overloadable)) words(int8 x) { return as_uint8(x); }
uint8 __attribute__((overloadable)) words(short16 x) { return as_uint8(x); }
uint8 __attribute__((overloadable)) words(uint4 x) { return (uint8)(x, (uint4)(0)); }
uint8 __attribute__((overloadable)) words(short8 x) { return words(as_uint4(x)); }

#define MULTIPLY(unit, is_half, a, b, c) multiplied(exchange, item, unit, is_half, words(a), words(b), c)
#define XMX(a) (sizeof(a) == sizeof(int8) ? XMX8 : XMX16)
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, c) MULTIPLY(WMMA, true, a, b, c)
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(a, b, c) MULTIPLY(WMMA, false, a, b, c)
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(a, b, c) MULTIPLY(WMMA_GFX12, true, a, b, c)
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(a, b, c) MULTIPLY(WMMA_GFX12, false, a, b, c)
#define intel_sub_group_f16_f16_matrix_mad_k16(a, b, c) MULTIPLY(XMX(a), true, a, b, c)
#define intel_sub_group_bf16_bf16_matrix_mad_k16(a, b, c) MULTIPLY(XMX(a), false, a, b, c)
