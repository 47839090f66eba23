#include "graph/precision.h"

#include "support/error.h"

namespace anygpu {

Precision parse_precision(std::string_view setting, std::string_view text) {
  for (const Precision precision : kPrecisions) {
    if (name_of(precision) == text) return precision;
  }
  fail<UsageError>("{} takes one of fp32, tf32, fp16, bf16, not \"{}\"", setting, text);
}

}  // namespace anygpu
