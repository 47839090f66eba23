#pragma once

#include <map>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "codegen/dialect.h"
#include "compiler/ir/index.h"

namespace anygpu::codegen {

// The statements of one kernel, indented. It computes each named expression once per scope.
class Code {
 public:
  Code(const Dialect& dialect, int compute_capability)
      : dialect_(dialect), compute_capability_(compute_capability) {}

  const Dialect& dialect() const { return dialect_; }

  // A call of one of the dialect's helper functions.
  std::string call(std::string_view function, const Lanes& arguments) const;

  void statement(const std::string& text);
  void barrier() { statement(dialect_.barrier()); }
  void unroll(int factor) { statement(dialect_.unroll(factor)); }

  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    statement(fmt::format(format, std::forward<Args>(args)...));
  }

  // Writes `header { ... }` around what `body` writes. An empty header makes a bare scope.
  template <typename Body>
  void block(const std::string& header, Body&& body) {
    statement(header.empty() ? "{" : header + " {");
    scopes_.emplace_back();
    std::forward<Body>(body)();
    scopes_.pop_back();
    statement("}");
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
    unroll(unrolled ? 0 : 1);
    if (unrolled) unrolled_counters_[counter] = 0;
    block(fmt::format("for (int {0} = 0; {0} < {1}; ++{0})", counter, count), pass);
    unrolled_counters_.erase(counter);
  }

  // The name of a constant that holds the expression.
  std::string value(const std::string& type, const std::string& expression);

  void constant(const std::string& type, const std::string& name, const std::string& expression) {
    statement(dialect_.constant(type, name, expression));
  }

  // Declares an int that is known to lie in [0, extent).
  Index variable(const std::string& name, const std::string& expression, int64_t extent);
  Index variable(const std::string& name, const Index& index);

  std::string expression(const Index& index);

  // Whether 0 <= operand < extent. `operand` is a name or in parentheses.
  std::string in_range(const std::string& operand, int64_t extent) const;
  std::string condition(const Bounds& bounds);

  // The part of `index` that is constant after unrolling becomes a separate offset, so that the
  // driver's compiler makes it the immediate offset of an instruction.
  Location locate(const View& view, const Index& index);

  const std::string& text() const { return text_; }

 private:
  const Dialect& dialect_;
  int compute_capability_;
  std::string text_;
  std::vector<std::map<std::string, std::string>> scopes_{1};
  int next_name_ = 0;
  Index::Bindings unrolled_counters_;  // each bound to 0
};

}  // namespace anygpu::codegen
