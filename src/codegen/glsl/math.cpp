// Vulkan promises little about GLSL's functions: a sine may be 2^-11 off, a quotient 2.5 ulp, and
// doubles have none but sqrt. It does not even promise that fma() rounds once. So these are built
// from additions, multiplications and integers, and are good to a few ulp.
//
// Each is written once for both types. `real` is the float type, `word` the integer of its size,
// and a name that ends in _R gets the type's suffix. Names in capitals are in substitutions_for().
#include <cmath>
#include <map>
#include <numbers>

#include "codegen/glsl/dialect.h"
#include "codegen/glsl/functions.h"
#include "codegen/polynomials.h"

namespace anygpu::codegen::glsl {
namespace {

// exponent_R() is biased. significand_R() is an integer, with the leading bit. negate_R() keeps a
// denormal, which a minus sign would flush on some devices.
constexpr std::string_view kBits = R"(real copysign_R(real size, real source) {
  word sign_bit = word(1) << LAST_BIT;
  return FROM_BITS((TO_BITS(size) & ~sign_bit) | (TO_BITS(source) & sign_bit));
}

real negate_R(real x) {
  return FROM_BITS(TO_BITS(x) ^ (word(1) << LAST_BIT));
}

int exponent_R(real x) {
  return int(TO_BITS(x) >> FRACTION_BITS) & (2 * BIAS + 1);
}

word significand_R(real x) {
  return (TO_BITS(x) & ((word(1) << FRACTION_BITS) - 1)) | (word(exponent_R(x) > 0) << FRACTION_BITS);
}

real scale_R(real x, int exponent) {
  int n = clamp(exponent, 2 - 2 * BIAS, 2 * BIAS - 2);
  return x * FROM_BITS(word((n >> 1) + BIAS) << FRACTION_BITS) *
         FROM_BITS(word(n - (n >> 1) + BIAS) << FRACTION_BITS);
}

real next_after_R(real x, real y) {
  if (isnan(x) || isnan(y)) return x + y;
  if (x == y) return y;
  if (x == 0) return copysign_R(FROM_BITS(word(1)), y);
  return FROM_BITS(TO_BITS(x) + ((x < y) == (x > 0) ? 1 : -1));
}

)";

// These round correctly. They estimate the result's significand, and correct it by the remainder.
// That is small, so its low bits are all of it.
constexpr std::string_view kExactArithmetic = R"(real divide_R(real a, real b) {
  word x = significand_R(a), y = significand_R(b);
  int shift = int(x < y);
  x <<= shift;
  real inverse = 1.0lf / real(y);
  word q = word(real(x) * inverse * TWO_TO_THE_FRACTION_BITS);
  word rest = (x << FRACTION_BITS) - q * y;
  word more = word(floor(fma(real(rest), inverse, 0.25lf)));
  q += more + word(2 * (rest - more * y) > y);
  real size = scale_R(real(q) * EPSILON, exponent_R(a) - exponent_R(b) - shift);
  bool is_ordinary = max(uint(exponent_R(a) - 1), uint(exponent_R(b) - 1)) < 2 * BIAS;
  return mix(a / b, copysign_R(size, FROM_BITS(TO_BITS(a) ^ TO_BITS(b))), is_ordinary);
}

real sqrt_R(real a) {
  int exponent = exponent_R(a) - BIAS;
  word x = significand_R(a) << (exponent & 1);
  real inverse = inversesqrt(real(x) * EPSILON);
  word q = word(real(x) * inverse);
  q += word(floor(fma(real((x << FRACTION_BITS) - q * q), 0.5lf * EPSILON * inverse, 0.25lf)));
  q += word((x << FRACTION_BITS) - q * q > q);
  real root = real(q) * FROM_BITS(word((exponent >> 1) + BIAS - FRACTION_BITS) << FRACTION_BITS);
  return mix(mix(sqrt(a), root, uint(exponent_R(a) - 1) < 2 * BIAS), real(NAN), a < 0);
}

real remainder_R(real a, real b) {
  if (isnan(a) || isnan(b) || isinf(a) || b == 0) return real(NAN);
  if (abs(a) < abs(b)) return a;
  int last = max(exponent_R(b), 1);
  uint64_t rest = uint64_t(significand_R(a));
  int left = max(exponent_R(a), 1) - last;
  do {
    int shift = min(left, 63 - FRACTION_BITS);
    rest = (rest << shift) % uint64_t(significand_R(b));
    left -= shift;
  } while (left > 0);
  return copysign_R(scale_R(real(word(rest)), last - BIAS - FRACTION_BITS), a);
}

real hypot_R(real a, real b) {
  if (isinf(a) || isinf(b)) return real(INFINITY);
  int exponent = max(exponent_R(a), exponent_R(b)) - BIAS;
  real x = scale_R(a, -exponent), y = scale_R(b, -exponent);
  return scale_R(sqrt_R(x * x + y * y), exponent);
}

)";

constexpr std::string_view kFloat32Basics = R"(float rsqrt_f32(float x) {
  return mix(inversesqrt(x), NAN, x < 0);
}

float round_f32(float x) {
  return roundEven(x);
}

float floor_f32(float x) {
  return floor(x);
}

float small_exp_f32(float x) {
  return exp2(x * LOG2_E);
}

)";

// Mesa's software driver leaves doubles above 2^24 unrounded, so rounding is done by an addition.
constexpr std::string_view kFloat64Basics = R"(double rsqrt_f64(double x) {
  return divide_f64(1.0lf, sqrt_f64(x));
}

double round_f64(double x) {
  double whole = abs(x) + TWO_TO_THE_FRACTION_BITS - TWO_TO_THE_FRACTION_BITS;
  return mix(x, copysign_f64(whole, x), abs(x) < TWO_TO_THE_FRACTION_BITS);
}

double floor_f64(double x) {
  double nearest = round_f64(x);
  return mix(nearest, nearest - 1.0lf, nearest > x);
}

double small_exp_f64(double x) {
  return 1.0lf + x * EXPM1_SERIES;
}

)";

// ln(2) is split in two, so that the first part's multiples are exact. log_significand_R() gives
// the logarithm of what is left of x between sqrt(1/2) and sqrt(2).
constexpr std::string_view kExponentials = R"(real exp_R(real x) {
  real y = mix(x, EXP_LIMIT, x > EXP_LIMIT);
  y = mix(y, -EXP_LIMIT, x < -EXP_LIMIT);
  real n = roundEven(y * LOG2_E);
  real rest = fma(n, 2.1219444005469058e-4lf, fma(n, -0.693359375lf, y));
  return scale_R(small_exp_R(rest), int(n));
}

real expm1_R(real x) {
  return mix(exp_R(x) - 1.0lf, x * EXPM1_SERIES, abs(x) < 0.5lf);
}

real sigmoid_R(real x) {
  return 1.0lf / (1.0lf + exp_R(-x));
}

real log_significand_R(real x, out real exponent) {
  bool is_denormal = exponent_R(x) == 0;
  word bits = TO_BITS(is_denormal ? x * TWO_TO_THE_FRACTION_BITS : x);
  word whole = (bits - TO_BITS(0.70710678118654752lf)) >> FRACTION_BITS;
  exponent = real(int(whole) - (is_denormal ? FRACTION_BITS : 0));
  real f = FROM_BITS(bits - (whole << FRACTION_BITS)) - 1.0lf;
  real s = f / (2.0lf + f);
  real square = s * s;
  return f - s * (f - square * LOG_SERIES);
}

real unless_special_R(real logarithm, real x) {
  real result = mix(x, logarithm, x < real(INFINITY));
  return mix(mix(result, real(NAN), x < 0), real(-INFINITY), x == 0);
}

real log_R(real x) {
  real n;
  real rest = log_significand_R(x, n);
  return unless_special_R(fma(n, 0.693359375lf, fma(n, -2.1219444005469058e-4lf, rest)), x);
}

real log2_R(real x) {
  real n;
  real rest = log_significand_R(x, n);
  return unless_special_R(fma(rest, LOG2_E, n), x);
}

real log10_R(real x) {
  real n;
  real rest = log_significand_R(x, n) * 0.43429448190325183lf;
  return unless_special_R(fma(n, 0.30078125lf, fma(n, 2.4874566398119521e-4lf, rest)), x);
}

real log1p_R(real x) {
  real sum = 1.0lf + x;
  if (sum == 1.0lf) return x;
  return log_R(sum) - (sum > 0 && x < 1e18lf ? (sum - 1.0lf - x) / sum : 0.0lf);
}

real upper_bits_R(real x) {
  return FROM_BITS(TO_BITS(x) & (word(-1) << (FRACTION_BITS / 2 + 1)));
}

real positive_power_R(real x, real y) {
  if (y == round_R(y) && abs(y) <= 64) {
    real power = 1.0lf;
    for (int n = int(abs(y)); n != 0; n >>= 1, x *= x) power *= (n & 1) != 0 ? x : 1.0lf;
    return y < 0 ? divide_R(1.0lf, power) : power;
  }
  if (x == 1.0lf) return x;
  if (isnan(x) || isnan(y)) return x + y;
  real exponent;
  real logarithm = log_significand_R(x, exponent) * LOG2_E;
  if (x == 0 || isinf(x) || abs(y * (exponent + logarithm)) > 2 * BIAS) {
    return (x > 1.0lf) == (y > 0) ? real(INFINITY) : 0.0lf;
  }
  real exact = upper_bits_R(y) * exponent;
  real rest = (y - upper_bits_R(y)) * exponent + y * logarithm;
  real n = roundEven(exact + rest);
  return scale_R(small_exp_R((exact - n + rest) * 0.69314718055994531lf), int(n));
}

real power_R(real x, real y) {
  real size = positive_power_R(abs(x), y);
  if (y != round_R(y)) return x < 0 && !isinf(x) ? real(NAN) : size;
  return 0.5lf * y != round_R(0.5lf * y) ? copysign_R(size, x) : size;
}

)";

constexpr std::string_view kHyperbolicFunctions = R"(real cosh_R(real x) {
  bool is_large = abs(x) > 20.0lf;
  real e = exp_R(is_large ? 0.5lf * abs(x) : abs(x));
  return is_large ? 0.5lf * e * e : 0.5lf * (e + 1.0lf / e);
}

real sinh_R(real x) {
  if (abs(x) > 20.0lf) return copysign_R(cosh_R(x), x);
  real e = expm1_R(abs(x));
  return copysign_R(0.5lf * (e + e / (e + 1.0lf)), x);
}

real tanh_R(real x) {
  real e = expm1_R(2.0lf * mix(abs(x), 20.0lf, abs(x) > 20.0lf));
  real inverse = 1.0lf / (e + 2.0lf);
  return copysign_R(mix(e * inverse, 1.0lf - 2.0lf * inverse, e > 2.0lf), x);
}

real asinh_R(real x) {
  real a = abs(x);
  if (a > 1e9lf) return copysign_R(log_R(a) + 0.69314718055994531lf, x);
  return copysign_R(log1p_R(a + a * a / (1.0lf + sqrt(1.0lf + a * a))), x);
}

real acosh_R(real x) {
  if (x > 1e9lf) return log_R(x) + 0.69314718055994531lf;
  real t = x - 1.0lf;
  return t < 0 ? real(NAN) : log1p_R(t + sqrt_R(2.0lf * t + t * t));
}

real atanh_R(real x) {
  real a = abs(x);
  return a > 1.0lf ? real(NAN) : copysign_R(0.5lf * log1p_R(2.0lf * a / (1.0lf - a)), x);
}

)";

// The bits of 2/pi, from 64 places before the point.
constexpr std::string_view kTwoOverPi = R"(const uint two_over_pi_R[] = {
  0u, 0u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u, 0xf534ddc0u, 0xdb629599u, 0x3c439041u, 0xfe5163abu
  FURTHER_BITS};

)";

constexpr std::string_view kFurtherBits = R"(, 0xdebbc561u, 0xb7246e3au, 0x424dd2e0u, 0x06492eeau,
  0x09d1921cu, 0xfe1deb1cu, 0xb129a73eu, 0xe88235f5u, 0x2ebb4484u, 0xe99c7026u, 0xb45f7e41u,
  0x3991d639u, 0x835339f4u, 0x9c845f8bu, 0xbdf9283bu, 0x1ff897ffu, 0xde05980fu, 0xef2f118bu,
  0x5a0a6d1fu, 0x6d367ecfu, 0x27cb09b7u, 0x4f463f66u, 0x9e5fea2du, 0x7527bac7u, 0xebe5f17bu,
  0x3d0739f7u, 0x8a5292eau, 0x6bfb5fb1u, 0x1f8d5d08u, 0x56033046u, 0xfc7b6babu)";

// reduced_angle_R() is Payne and Hanek's method. It multiplies the significand by just those bits
// of 2/pi that matter modulo 4, and gives the distance to the nearest multiple of pi/2.
constexpr std::string_view kTrigonometry = R"(real reduced_angle_R(real x, out int quadrant) {
  quadrant = 0;
  if (x < 0.785lf) return x;
  int first = min(exponent_R(x), 2 * BIAS) - BIAS - FRACTION_BITS + 62;
  uint64_t significand = uint64_t(significand_R(x));
  uint64_t carry = 0, high = 0, low = 0;
  [[dont_unroll]]
  for (int i = WINDOW_WORDS - 1; i >= 0; --i) {
    uvec2 both = uvec2(two_over_pi_R[first / 32 + i + 1], two_over_pi_R[first / 32 + i]);
    uint64_t factor = (packUint2x32(both) << (first % 32)) >> 32;
    uint64_t sum = factor * uint(significand) + uint(carry);
    carry = factor * (significand >> 32) + (carry >> 32) + (sum >> 32);
    low = low >> 32 | high << 32;
    high = high >> 32 | sum << 32;
  }
  quadrant = int((high + (1ul << 61)) >> 62);
  real turns = real(int64_t(high << 2 | low >> 62)) + real(low << 2) * 5.421010862427522e-20lf;
  return x < real(INFINITY) ? turns * 8.515303950216387e-20lf : real(NAN);
}

real sine_in_quadrant_R(real angle, int quadrant) {
  real square = angle * angle;
  real size = mix(COSINE_SERIES, angle * SINE_SERIES, (quadrant & 1) == 0);
  return mix(-size, size, (quadrant & 2) == 0);
}

real sin_R(real x) {
  int quadrant;
  real angle = reduced_angle_R(abs(x), quadrant);
  return sine_in_quadrant_R(angle, quadrant) * copysign_R(1.0lf, x);
}

real cos_R(real x) {
  int quadrant;
  real angle = reduced_angle_R(abs(x), quadrant);
  return sine_in_quadrant_R(angle, quadrant + 1);
}

real tan_R(real x) {
  int quadrant;
  real angle = reduced_angle_R(abs(x), quadrant);
  real sine = sine_in_quadrant_R(angle, quadrant) * copysign_R(1.0lf, x);
  return sine / sine_in_quadrant_R(angle, quadrant + 1);
}

real atan2_R(real y, real x) {
  if (isnan(x) || isnan(y)) return x + y;
  real small = min(abs(x), abs(y)), large = max(abs(x), abs(y));
  real ratio = small == 0 ? 0.0lf : small == large ? 1.0lf : divide_R(small, large);
  bool is_steep = ratio > 0.4142lf;
  real t = is_steep ? (ratio - 1.0lf) / (ratio + 1.0lf) : ratio;
  real square = t * t;
  real angle = t * ARCTANGENT_SERIES + (is_steep ? 0.78539816339744831lf : 0.0lf);
  if (abs(y) > abs(x)) angle = 1.5707963267948966lf - angle;
  return copysign_R(TO_BITS(x) < 0 ? 3.1415926535897932lf - angle : angle, y);
}

real atan_R(real x) {
  return atan2_R(x, 1.0lf);
}

real asin_R(real x) {
  return atan2_R(x, sqrt_R((1.0lf - x) * (1.0lf + x)));
}

real acos_R(real x) {
  return atan2_R(sqrt_R((1.0lf - x) * (1.0lf + x)), x);
}

)";

// The square of the upper bits is exact.
constexpr std::string_view kGaussian = R"(real small_erf_R(real x) {
  real square = x * x;
  return x * ERF_SERIES;
}

real gaussian_R(real x) {
  real upper = upper_bits_R(x);
  return exp_R(-upper * upper) * small_exp_R((upper - x) * (upper + x));
}

)";

constexpr std::string_view kFloat32Erfc = R"(float erfc_f32(float x) {
  float z = mix(abs(x), 10.1f, abs(x) > 10.1f);
  float t = 1.0f / fma(z, 0.5f, 1.0f);
  float u = t - 0.5f;
  float tail = t * ERFC_POLYNOMIAL * gaussian_f32(z);
  return mix(tail, 2.0f - tail, x < 0);
}

)";

// Laplace's continued fraction, which converges faster the larger z is.
constexpr std::string_view kFloat64Erfc = R"(double erfc_f64(double x) {
  double z = mix(abs(x), 28.0lf, abs(x) > 28.0lf);
  if (z < 1.0lf || isnan(z)) return 1.0lf - small_erf_f64(x);
  double fraction = z;
  for (int n = 12 + int(220.0lf / (z * z)); n > 0; --n) fraction = z + 0.5lf * n / fraction;
  double tail = 0.56418958354775629lf / fraction * gaussian_f64(z);
  return x < 0 ? 2.0lf - tail : tail;
}

)";

constexpr std::string_view kErf = R"(real erf_R(real x) {
  return mix(copysign_R(1.0lf - erfc_R(abs(x)), x), small_erf_R(x), abs(x) < 1.0lf);
}

)";

double factorial(int n) {
  return n > 1 ? n * factorial(n - 1) : 1;
}

using Substitutions = std::map<std::string, std::string, std::less<>>;

// Taylor series, each as long as its function's range takes.
void add_series(Substitutions& all, DType dtype) {
  const auto add = [&](const char* name, const char* x, int terms32, int terms64, auto term) {
    std::vector<double> coefficients(dtype == DType::float64 ? terms64 : terms32);
    for (int n = 0; n < std::ssize(coefficients); ++n) coefficients[n] = term(n, n % 2 ? -1 : 1);
    all[name] = horner(coefficients, x, dtype, dialect());
  };
  add("EXPM1_SERIES", "x", 8, 15, [](int n, double) { return 1 / factorial(n + 1); });
  add("LOG_SERIES", "square", 4, 10, [](int n, double) { return 2.0 / (2 * n + 3); });
  add("SINE_SERIES", "square", 5, 9,
      [](int n, double sign) { return sign / factorial(2 * n + 1); });
  add("COSINE_SERIES", "square", 6, 9, [](int n, double sign) { return sign / factorial(2 * n); });
  add("ARCTANGENT_SERIES", "square", 9, 21, [](int n, double sign) { return sign / (2 * n + 1); });
  add("ERF_SERIES", "square", 11, 18, [](int n, double sign) {
    return 2 * std::numbers::inv_sqrtpi * sign / (factorial(n) * (2 * n + 1));
  });
  all["ERFC_POLYNOMIAL"] = horner(kErfcPolynomial, "u", dtype, dialect());
}

Substitutions substitutions_for(DType dtype) {
  const bool is_wide = dtype == DType::float64;
  const int fraction_bits = is_wide ? 52 : 23;
  const auto number = [&](double value) { return dialect().literal(value, dtype); };
  Substitutions all = {{"real", is_wide ? "double" : "float"},
                       {"word", is_wide ? "int64_t" : "int"},
                       {"TO_BITS", is_wide ? "doubleBitsToInt64" : "floatBitsToInt"},
                       {"FROM_BITS", is_wide ? "int64BitsToDouble" : "intBitsToFloat"},
                       {"LAST_BIT", is_wide ? "63" : "31"},
                       {"BIAS", is_wide ? "1023" : "127"},
                       {"FRACTION_BITS", std::to_string(fraction_bits)},
                       {"TWO_TO_THE_FRACTION_BITS", number(std::ldexp(1, fraction_bits))},
                       {"EPSILON", number(std::ldexp(1, -fraction_bits))},
                       {"EXP_LIMIT", number(is_wide ? 800 : 120)},
                       {"LOG2_E", number(std::numbers::log2e)},
                       {"WINDOW_WORDS", is_wide ? "6" : "3"},
                       {"FURTHER_BITS", std::string(is_wide ? kFurtherBits : "")}};
  add_series(all, dtype);
  return all;
}

}  // namespace

std::string math_library(DType dtype) {
  const bool is_wide = dtype == DType::float64;
  const Substitutions substitutions = substitutions_for(dtype);
  std::string text;
  const auto translate = [&](std::string_view token) {
    if (const auto found = substitutions.find(token); found != substitutions.end()) {
      text += found->second;
    } else if (token.ends_with("_R")) {
      text.append(token.substr(0, token.size() - 1)).append(is_wide ? "f64" : "f32");
    } else if (token.ends_with("lf") && !is_wide) {
      text.append(token.substr(0, token.size() - 2)).append("f");
    } else {
      text += token;
    }
  };
  for (const std::string_view part :
       {kBits, kExactArithmetic, is_wide ? kFloat64Basics : kFloat32Basics, kExponentials,
        kHyperbolicFunctions, kTwoOverPi, kTrigonometry, kGaussian,
        is_wide ? kFloat64Erfc : kFloat32Erfc, kErf}) {
    for_each_token(part, translate);
  }
  return text;
}

}  // namespace anygpu::codegen::glsl
