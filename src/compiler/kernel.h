#pragma once
namespace anygpu {
struct Kernel {};
}  // namespace anygpu
