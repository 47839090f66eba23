#include "codegen/glsl/functions.h"

#include <map>
#include <set>

#include <fmt/core.h>

#include "codegen/glsl/dialect.h"
#include "graph/philox.h"

namespace anygpu::codegen::glsl {
namespace {

// A device without narrow storage works on the whole word. Other work-items may be storing their
// own parts of it, so it takes atomics. Their order cannot change the result.
constexpr std::string_view kNarrowAccess = R"(#ifdef HAS_NARROW_STORAGE
layout(buffer_reference, buffer_reference_align = {1}) buffer Bits_{0} {{ uint{0}_t value; }};
#else
layout(buffer_reference, buffer_reference_align = 4) coherent buffer Bits_{0} {{ uint value; }};
#endif

uint load_{0}_bits(uint64_t address) {{
#ifdef HAS_NARROW_STORAGE
  return uint(Bits_{0}(address).value);
#else
  return bitfieldExtract(Bits_{0}(address & ~3ul).value, 8 * int(address & 3ul), {0});
#endif
}}

void store_{0}_bits(uint64_t address, uint bits) {{
#ifdef HAS_NARROW_STORAGE
  Bits_{0}(address).value = uint{0}_t(bits);
#else
  int first = 8 * int(address & 3ul);
  Bits_{0} word = Bits_{0}(address & ~3ul);
  atomicAnd(word.value, bitfieldInsert(~0u, 0u, first, {0}));
  atomicOr(word.value, bitfieldInsert(0u, bits, first, {0}));
#endif
}}

)";

constexpr std::string_view kIntegerPower = R"(uint64_t power_of_{0}_bits(uint64_t x, uint64_t y) {{
  {1} result = 1, base = {1}(x);
  for ({1} rest = {1}(y); rest != 0; rest >>= 1, base *= base) result *= (rest & 1) != 0 ? base : 1;
  return result;
}}

)";

constexpr std::string_view kPhilox = R"(uint philox(uint first, uint second, uint key) {{
  [[unroll]]
  for (int pass = 0; pass < {0}; ++pass) {{
    uint high, low;
    umulExtended(first, {1:#x}u, high, low);
    first = high ^ key ^ second;
    second = low;
    key += {2:#x}u;
  }}
  return first;
}}

)";

// packHalf2x16 may round either way, so float16 is rounded with integers. Adding 0.5 leaves a
// denormal's bits at the end of the sum.
constexpr std::string_view kOthers = R"(ivec4 signed_fields(uint word, int bits) {
  return ivec4(word) << ((32 - bits * ivec4(1, 2, 3, 4)) & 31) >> (32 - bits);
}

ivec4 unsigned_fields(uint word, int bits) {
  return ivec4(uvec4(word) >> ((bits * ivec4(0, 1, 2, 3)) & 31)) & ((1 << bits) - 1);
}

uint packed_fields(ivec4 fields, int bits) {
  ivec4 placed = (fields & ((1 << bits) - 1)) << ((bits * ivec4(0, 1, 2, 3)) & 31);
  return uint(placed.x | placed.y | placed.z | placed.w);
}

uint pack_bfloat16(float low, float high) {
  uvec2 bits = floatBitsToUint(vec2(low, high));
  bits = mix(bits + 0x7fffu + ((bits >> 16) & 1u), uvec2(0x7fc00000u), isnan(vec2(low, high)));
  return (bits.x >> 16) | (bits.y & 0xffff0000u);
}

uint pack_float16(float low, float high) {
  uvec2 given = floatBitsToUint(vec2(low, high));
  uvec2 size = given & 0x7fffffffu;
  uvec2 normal = min((size - 0x38000000u + 0xfffu + ((size >> 13) & 1u)) >> 13, 0x7c00u);
  uvec2 denormal = floatBitsToUint(uintBitsToFloat(size) + 0.5f) & 0x7ffu;
  uvec2 bits = mix(normal, denormal, lessThan(size, uvec2(0x38800000u)));
  bits = mix(bits, uvec2(0x7e00u), greaterThan(size, uvec2(0x7f800000u))) | (given >> 16 & 0x8000u);
  return bits.x | bits.y << 16;
}

float unpack_float16(uint bits) {
  return unpackHalf2x16(bits).x;
}

int divide_by(uint dividend, uint multiplier, int shift) {
  uint high, low;
  umulExtended(dividend * 2, multiplier, high, low);
  return int(high >> shift);
}

uint count_bits(uint bits) {
  return bitCount(bits);
}

float larger_of(float a, float b) {
  return max(a, b);
}

float two_to_the(float x) {
  return exp2(x);
}

)";

std::string reference_types() {
  std::string text;
  using enum DType;
  for (const DType dtype : {int32, uint32, int64, uint64, float32, float64}) {
    for (const int lanes : {1, 2, 4}) {
      for (const char* kind : {"readonly restrict buffer Readable", "buffer Writable"}) {
        text += fmt::format(
            "layout(buffer_reference, buffer_reference_align = {0}) {1}_{2} {{ {2} value; }};\n\n",
            size_of(dtype) * lanes, kind, dialect().storage_type(dtype, lanes));
      }
    }
  }
  return text;
}

// Each definition comes after those that it uses.
class Library {
 public:
  Library() {
    add(reference_types());
    for (const int bytes : {1, 2}) add(fmt::format(fmt::runtime(kNarrowAccess), 8 * bytes, bytes));
    add(fmt::format(fmt::runtime(kIntegerPower), 32, "uint"));
    add(fmt::format(fmt::runtime(kIntegerPower), 64, "uint64_t"));
    add(fmt::format(fmt::runtime(kPhilox), kPhiloxRounds, kPhiloxMultiplier, kPhiloxKeyStep));
    add(kOthers);
    add(math_library(DType::float32));
    add(math_library(DType::float64));
  }

  bool has(std::string_view name) const { return numbers_.contains(name); }

  std::string text_for(std::string_view statements) const {
    std::string text;
    for (const size_t number : used_by(statements)) text += definitions_[number].text;
    return text;
  }

 private:
  struct Definition {
    std::string text;
    std::set<size_t> needs;  // itself too
  };

  // The name of a type follows the word "buffer". That of a function or a table is its second word.
  static std::string name_in(std::string_view definition) {
    const size_t type = definition.find("buffer ");
    size_t start = type != std::string_view::npos ? type : 0;
    if (definition.starts_with("const ")) start = definition.find(' ') + 1;
    start = definition.find(' ', start) + 1;
    return std::string(definition.substr(start, definition.find_first_of(" ([", start) - start));
  }

  void add(std::string_view rest) {
    while (!rest.empty()) {
      const std::string_view text = rest.substr(0, rest.find("\n\n") + 1);
      rest.remove_prefix(text.size() + 1);
      std::set<size_t> needs = used_by(text);
      needs.insert(definitions_.size());
      numbers_[name_in(text)] = definitions_.size();
      definitions_.push_back({std::string(text), std::move(needs)});
    }
  }

  std::set<size_t> used_by(std::string_view text) const {
    std::set<size_t> used;
    for_each_token(text, [&](std::string_view token) {
      constexpr size_t kShortestName = 6;
      if (token.size() < kShortestName) return;
      const auto found = numbers_.find(token);
      if (found == numbers_.end() || used.contains(found->second)) return;
      const std::set<size_t>& needs = definitions_[found->second].needs;
      used.insert(needs.begin(), needs.end());
    });
    return used;
  }

  std::vector<Definition> definitions_;
  std::map<std::string, size_t, std::less<>> numbers_;
};

const Library& library() {
  static const Library instance;
  return instance;
}

}  // namespace

bool is_defined(std::string_view name) {
  return library().has(name);
}

std::string definitions_for(std::string_view statements) {
  return library().text_for(statements);
}

}  // namespace anygpu::codegen::glsl
