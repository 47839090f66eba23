#pragma once

#include <map>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "compiler/ir/index.h"

namespace anygpu::opencl {

// The OpenCL C type in which a value is computed, and the one in which `lanes` of them are stored.
// 16-bit floats are stored as their bits, two to a uint.
std::string compute_type(DType dtype);
std::string storage_type(DType dtype, int lanes = 1);

std::string literal_text(double value, DType dtype);

// "v.s2", or just "v" where it is a scalar.
std::string component(const std::string& vector, int lane, int lanes);

// Indented OpenCL C, which computes each named expression once per scope.
class Code {
 public:
  explicit Code(int compute_capability) : compute_capability_(compute_capability) {}

  // The name by which this device calls one of functions.h.
  std::string function(std::string_view name) const;
  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    append(fmt::format(format, std::forward<Args>(args)...));
  }

  // Writes `header { ... }` around what `body` writes. An empty header makes a bare scope.
  template <typename Body>
  void block(const std::string& header, Body&& body) {
    append(header.empty() ? "{" : header + " {");
    scopes_.emplace_back();
    std::forward<Body>(body)();
    scopes_.pop_back();
    append("}");
  }

  template <typename Body>
  void only_if(const Bounds& bounds, Body&& body) {
    if (bounds.empty()) {
      std::forward<Body>(body)();
    } else {
      block(fmt::format("if ({})", condition(bounds)), std::forward<Body>(body));
    }
  }

  // Gives `body` the counter, which runs over [0, count). A loop is unrolled wholly or not at all.
  template <typename Body>
  void loop(const std::string& counter, int64_t count, bool unrolled, Body&& body) {
    const auto pass = [&] { body(Index::variable(counter, count)); };
    if (count == 1) return block("", pass);
    append(unrolled ? "#pragma unroll" : "#pragma unroll 1");
    if (unrolled) unrolled_counters_[counter] = 0;
    block(fmt::format("for (int {0} = 0; {0} < {1}; ++{0})", counter, count), pass);
    unrolled_counters_.erase(counter);
  }

  // The name of a constant that holds the expression.
  std::string value(const std::string& type, const std::string& expression);

  // Declares an int that is known to lie in [0, extent).
  Index variable(const std::string& name, const std::string& expression, int64_t extent);
  Index variable(const std::string& name, const Index& index);

  std::string expression(const Index& index);
  std::string condition(const Bounds& bounds);

  // pointer + index. The part that is constant after unrolling is added last and apart, so that the
  // driver's compiler turns it into an instruction's immediate offset.
  std::string address(const std::string& pointer, const Index& index);

  const std::string& text() const { return text_; }

 private:
  void append(const std::string& line);

  int compute_capability_;
  std::string text_;
  std::vector<std::map<std::string, std::string>> scopes_{1};
  int next_name_ = 0;
  Index::Bindings unrolled_counters_;  // each bound to 0
};

}  // namespace anygpu::opencl
