#include <array>
#include <bit>
#include <cstring>
#include <random>

#include "tuner/trials.h"

namespace anygpu::tuner {
namespace {

constexpr std::array<float, 8> kValues = {-7, -5, -3, -1, 1, 3, 5, 7};

// For a number that `dtype` holds exactly, and not as a subnormal.
uint32_t bits_of(float value, DType dtype) {
  constexpr uint32_t kExponentShift = (127U - 15U) << 23U;
  constexpr uint32_t kSign = 1U << 31U;
  const auto bits = std::bit_cast<uint32_t>(value);
  if (dtype == DType::bfloat16) return bits >> 16U;
  if (dtype != DType::float16) return bits;
  return (bits & kSign) >> 16U | ((bits & ~kSign) - kExponentShift) >> 13U;
}

template <typename Word>
void fill(std::vector<std::byte>& bytes, DType dtype, unsigned seed) {
  std::array<Word, kValues.size()> words{};
  for (size_t i = 0; i < words.size(); ++i)
    words[i] = static_cast<Word>(bits_of(kValues[i], dtype));
  std::mt19937 random(seed);
  for (size_t at = 0; at < bytes.size(); at += sizeof(Word)) {
    std::memcpy(&bytes[at], &words[random() % words.size()], sizeof(Word));
  }
}

}  // namespace

std::vector<std::byte> exact_operand(const TensorType& type, unsigned seed) {
  std::vector<std::byte> bytes(type.bytes());
  (is_16_bit_float(type.dtype) ? fill<uint16_t> : fill<uint32_t>)(bytes, type.dtype, seed);
  return bytes;
}

}  // namespace anygpu::tuner
