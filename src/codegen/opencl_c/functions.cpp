#include "codegen/opencl_c/functions.h"

#include <cctype>
#include <stdexcept>
#include <unordered_set>

#include <fmt/core.h>

#include "codegen/opencl_c/dialect.h"
#include "codegen/opencl_c/warpgroups.h"
#include "codegen/polynomials.h"
#include "graph/philox.h"
#include "support/vectors.h"

namespace anygpu::codegen::opencl_c {
namespace {

// Each takes or gives the bits of 16-bit floats, the first in the low half.
void add_conversions(Functions& all) {
  constexpr std::string_view kPair = "float low, float high";
  const auto packed_by_ptx = [](std::string_view type) {
    return fmt::format(R"(
  uint bits;
  asm("cvt.rn.{}x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  return bits;)",
                       type);
  };
  all.push_back({"uint", "pack_bfloat16", kPair, 80, packed_by_ptx("bf16")});
  all.push_back({"uint", "pack_bfloat16", kPair, 0, R"(
  const float2 both = (float2)(low, high);
  uint2 bits = as_uint2(both);
  bits = select(bits + 0x7fffu + ((bits >> 16) & 1u), (uint2)(0x7fc00000u), isnan(both));
  return (bits.s0 >> 16) | (bits.s1 & 0xffff0000u);)"});
  all.push_back({"uint", "pack_float16", kPair, 80, packed_by_ptx("f16")});
  all.push_back({"uint", "pack_float16", kPair, 0, R"(
  ushort bits[2];
  vstore_half_rte(low, 0, (private half*)bits);
  vstore_half_rte(high, 1, (private half*)bits);
  return bits[0] | ((uint)bits[1] << 16);)"});
  all.push_back({"float", "unpack_float16", "uint bits", 75, R"(
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"((ushort)bits));
  return value;)"});
  all.push_back({"float", "unpack_float16", "uint bits", 0, R"(
  const ushort low = (ushort)bits;
  return vload_half(0, (const private half*)&low);)"});
}

// OpenCL lets a quotient be 2.5 ulp off and a root 3, so 55.0f / 55.0f may be below 1. A Newton
// step leaves the right float or its neighbour, and the remainders, which fma gives exactly, tell
// which. Both work on the significands, so that no remainder underflows.
void add_exact_arithmetic(Functions& all) {
  all.push_back({"float", "exact_divide", "float a, float b", 0, R"(
#ifdef DRIVER_ROUNDS_DIVISION
  return a / b;
#else
  int exponent_a, exponent_b;
  const float x = frexp(fabs(a), &exponent_a);
  const float y = frexp(fabs(b), &exponent_b);
  const float inverse = 1.0f / y;
  const float rough = x * inverse;
  const float close = fma(fma(-rough, y, x), inverse, rough);
  const float rest = fma(-close, y, x);
  const float beside = as_float(as_int(close) + (rest > 0.0f ? 1 : -1));
  const float best = fabs(fma(-beside, y, x)) < fabs(rest) ? beside : close;
  const float size = ldexp(best, exponent_a - exponent_b);
  const int is_ordinary = isfinite(a) & isfinite(b) & (a != 0.0f) & (b != 0.0f);
  return is_ordinary ? (signbit(a) != signbit(b) ? -size : size) : a / b;
#endif)"});
  all.push_back({"float", "exact_sqrt", "float a", 0, R"(
#ifdef DRIVER_ROUNDS_DIVISION
  return sqrt(a);
#else
  int exponent;
  const float significand = frexp(a, &exponent);
  const float x = (exponent & 1) != 0 ? 2.0f * significand : significand;
  const float rough = sqrt(x);
  const float close = fma(fma(-rough, rough, x), 0.5f / rough, rough);
  const float below = as_float(as_int(close) - 1);
  const float above = as_float(as_int(close) + 1);
  const float best = fma(-below, close, x) <= 0.0f ? below : fma(-above, close, x) > 0.0f ? above : close;
  return (isfinite(a) & (a > 0.0f)) ? ldexp(best, exponent >> 1) : sqrt(a);
#endif)"});
}

// The activations' functions without a branch, which would keep a product's epilogue from working
// on many results at once. A Newton step makes any driver's rough reciprocal good to one ulp.
void add_activations(Functions& all) {
  all.push_back({"float", "branchless_sigmoid", "float x", 0, R"(
  const float sum = 1.0f + exp(-x);
  const float rough = native_recip(sum);
  return sum > 0x1p126f ? 0.0f : fma(fma(-sum, rough, 1.0f), rough, rough);)"});
  all.push_back({"float", "branchless_erfc", "float x", 0,
                 fmt::format(R"(
  const float z = fabs(x) > 10.1f ? 10.1f : fabs(x);
  const float sum = fma(z, 0.5f, 1.0f);
  const float rough = native_recip(sum);
  const float t = fma(fma(-sum, rough, 1.0f), rough, rough);
  const float u = t - 0.5f;
  const float p = {};
  const float square = z * z;
  const float rounded = t * p * exp(-square);
  const float tail = fma(rounded, fma(-z, z, square), rounded);
  return x < 0.0f ? 2.0f - tail : tail;)",
                             horner(kErfcPolynomial, "u", DType::float32, dialect()))});
}

// A driver's pow() may miss by a few ulps, and 10^2 would then be 99 as an integer.
void add_powers(Functions& all) {
  for (const auto& [type, parameters] :
       {std::pair{"float", "float x, float y"}, {"double", "double x, double y"}}) {
    all.push_back({type, fmt::format("power_of_{}", type), parameters, 0,
                   fmt::format(R"(
  const {} power = pow(x, y);
  return ((x == rint(x)) & (y == fabs(rint(y)))) ? rint(power) : power;)",
                               type)});
  }
}

void add_integer_functions(Functions& all) {
  for (const auto& [type, parameters] :
       {std::pair{"uint", "uint base, uint exponent"}, {"ulong", "ulong base, ulong exponent"}}) {
    all.push_back({type, fmt::format("power_of_{}", type), parameters, 0,
                   fmt::format(R"(
  {} result = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) result *= (exponent & 1) != 0 ? base : 1;
  return result;)",
                               type)});
  }
  all.push_back({"int", "divide_by", "uint dividend, uint multiplier, int shift", 0,
                 "\n  return mul_hi(dividend * 2, multiplier) >> shift;"});
  // popcount came with OpenCL 1.2.
  all.push_back({"uint", "count_bits", "uint bits", 0, R"(
  bits -= (bits >> 1) & 0x55555555u;
  bits = (bits & 0x33333333u) + ((bits >> 2) & 0x33333333u);
  return (((bits + (bits >> 4)) & 0x0f0f0f0fu) * 0x01010101u) >> 24;)"});
}

// A copy gives zeros unless it is `valid`. await_copies_N() returns when all but the latest N
// committed batches of this work-item's copies have arrived.
void add_copies(Functions& all) {
  constexpr std::string_view kParameters = "local uchar* to, global const void* from, int valid";
  for (const auto& [bytes, type] :
       {std::pair{16, "uint4"}, {8, "uint2"}, {4, "uint"}, {2, "ushort"}}) {
    const std::string name = fmt::format("copy_{}_bytes", bytes);
    if (bytes >= 4) {
      all.push_back({"void", name, kParameters, 80,
                     fmt::format(R"(
  asm volatile("{{ .reg .pred zeros; setp.eq.s32 zeros, %2, 0; "
               "cp.async.{0}.shared.global [%0], [%1], {1}, zeros; }}"
               :: "r"((uint)(size_t)to), "l"((ulong)from), "r"(valid) : "memory");)",
                                 bytes == 16 ? "cg" : "ca", bytes)});
    }
    all.push_back(
        {"void", name, kParameters, 0,
         fmt::format("\n  *(local {0}*)to = valid ? *(global const {0}*)from : ({0})(0);", type)});
  }
  const auto add_instruction = [&](const std::string& name, const std::string& instruction) {
    all.push_back({"void", name, "void", 80,
                   fmt::format("\n  asm volatile(\"{};\" ::: \"memory\");", instruction)});
    all.push_back({"void", name, "void", 0, ""});
  };
  add_instruction("commit_copies", "cp.async.commit_group");
  for (int pending = 0; pending <= 4; ++pending) {
    add_instruction(fmt::format("await_copies_{}", pending),
                    fmt::format("cp.async.wait_group {}", pending));
  }
}

// A warp calls these together. PTX's manual gives the places of their elements.
void add_warp_functions(Functions& all) {
  for (const bool transposed : {false, true}) {
    all.push_back({"uint4", transposed ? "load_transposed_matrices" : "load_matrices",
                   "local const uchar* row", 75,
                   fmt::format(R"(
  uint a, b, c, d;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4{}.shared.b16 {{%0, %1, %2, %3}}, [%4];"
               : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"((uint)(size_t)row) : "memory");
  return (uint4)(a, b, c, d);)",
                               transposed ? ".trans" : "")});
  }
  const auto add_multiply = [&](const char* name, int capability, const std::string& steps) {
    all.push_back({"float4", name, "uint4 a, uint2 b, float4 sums", capability,
                   "\n  float w = sums.s0, x = sums.s1, y = sums.s2, z = sums.s3;" + steps +
                       "\n  return (float4)(w, x, y, z);"});
  };
  const auto step = [](int depth, std::string_view type, std::string_view operands,
                       std::string_view registers) {
    return fmt::format(R"(
  asm volatile("mma.sync.aligned.m16n8k{0}.row.col.f32.{1}.{1}.f32 "
               "{{%0, %1, %2, %3}}, {2}, {{%0, %1, %2, %3}};"
               : "+f"(w), "+f"(x), "+f"(y), "+f"(z) : {3});)",
                       depth, type, operands, registers);
  };
  const auto whole = [&](int depth, std::string_view type) {
    return step(depth, type, "{%4, %5, %6, %7}, {%8, %9}",
                R"("r"(a.s0), "r"(a.s1), "r"(a.s2), "r"(a.s3), "r"(b.s0), "r"(b.s1))");
  };
  add_multiply("multiply_tf32", 80, whole(8, "tf32"));
  add_multiply("multiply_bf16", 80, whole(16, "bf16"));
  add_multiply("multiply_fp16", 80, whole(16, "f16"));
  add_multiply("multiply_fp16", 75,
               step(8, "f16", "{%4, %5}, {%6}", R"("r"(a.s0), "r"(a.s1), "r"(b.s0))") +
                   step(8, "f16", "{%4, %5}, {%6}", R"("r"(a.s2), "r"(a.s3), "r"(b.s1))"));
  all.push_back({"void", "synchronize_warp", "void", 75,
                 "\n  asm volatile(\"bar.warp.sync 0xffffffff;\" ::: \"memory\");"});
  // Tensor cores would cut the last bits off, which makes every product too small.
  for (const auto& [capability, mode] : {std::pair{90, "rn"}, {80, "rna"}}) {
    all.push_back({"uint", "round_to_tf32", "uint bits", capability,
                   fmt::format(R"(
  uint rounded;
  asm("cvt.{}.tf32.f32 %0, %1;" : "=r"(rounded) : "f"(as_float(bits)));
  return rounded;)",
                               mode)});
  }
}

void add_softmax_functions(Functions& all) {
  all.push_back({"float", "larger_of", "float a, float b", 0, "\n  return fmax(a, b);"});
  all.push_back({"float", "two_to_the", "float x", 0, "\n  return exp2(x);"});
  // It flushes denormal results to zero, which 16 bits would lose anyway.
  all.push_back({"float", "flushed_two_to_the", "float x", 75, R"(
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
  return power;)"});
  all.push_back({"float", "from_other_lane", "float x, int mask", 75, R"(
  float other;
  asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, 0xffffffff;" : "=f"(other) : "f"(x), "r"(mask));
  return other;)"});
}

// The forms of one function go from the newest down.
const Functions& functions() {
  static const Functions kAll = [] {
    Functions all;
    add_conversions(all);
    add_exact_arithmetic(all);
    add_activations(all);
    add_powers(all);
    add_integer_functions(all);
    add_copies(all);
    add_warp_functions(all);
    add_softmax_functions(all);
    add_warpgroup_functions(all);
    return all;
  }();
  return kAll;
}

}  // namespace

std::string prelude() {
  return fmt::format(
      R"(uint philox(uint first, uint second, uint key);
uint philox(uint first, uint second, uint key) {{
  for (int pass = 0; pass < {0}; ++pass) {{
    const uint low = first * {1:#x}u;
    first = mul_hi(first, {1:#x}u) ^ key ^ second;
    second = low;
    key += {2:#x}u;
  }}
  return first;
}}

)",
      kPhiloxRounds, kPhiloxMultiplier, kPhiloxKeyStep);
}

std::string function_name(std::string_view function, int compute_capability) {
  for (const Function& form : functions()) {
    if (form.name == function && form.compute_capability <= compute_capability) {
      return form.full_name();
    }
  }
  throw std::logic_error(fmt::format("this device has no {}", function));
}

std::string definitions_for(std::string_view statements) {
  std::string text;
  if (statements.find("double") != std::string_view::npos) {
    text = "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n";
  }
  std::unordered_set<std::string_view> called;
  for (size_t end = statements.find('('); end != std::string_view::npos;
       end = statements.find('(', end + 1)) {
    size_t start = end;
    while (start > 0 && (std::isalnum(statements[start - 1]) != 0 || statements[start - 1] == '_'))
      --start;
    if (start < end) called.insert(statements.substr(start, end - start));
  }
  static const std::vector<std::string> kNames = map_to_vector(functions(), &Function::full_name);
  for (size_t i = 0; i < kNames.size(); ++i) {
    const std::string& name = kNames[i];
    if (!called.contains(name)) continue;
    const Function& form = functions()[i];
    text += fmt::format(
        "#ifndef HAS_{0}\n#define HAS_{0}\n{1} {0}({2});\n{1} {0}({2}) {{{3}\n}}\n#endif\n", name,
        form.result, form.parameters, form.body);
  }
  return text;
}

}  // namespace anygpu::codegen::opencl_c
