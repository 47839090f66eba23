#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include <fmt/core.h>

#include "codegen/dialect.h"
#include "compiler/ir/index.h"

namespace anygpu::codegen {

// A specialized kernel has its sizes in its text. A generic one takes them as arguments, and makes
// no choice that depends on them, so one text serves many shapes.
enum class Form : uint8_t {
  specialized,
  generic,
  generic_scalar,  // without vector loads and stores, and so for any alignment
};

// The statements of one kernel, indented. It computes each named expression once per scope.
class Code {
 public:
  Code(const Dialect& dialect, int compute_capability, Form form = Form::specialized)
      : dialect_(dialect), compute_capability_(compute_capability), form_(form) {}

  bool is_generic() const { return form_ != Form::specialized; }
  // NVIDIA's compiler fuses a multiplication into an addition of another statement where it sees
  // fit, and would not choose alike for both forms. So its kernels say where to, as do those of a
  // dialect that fuses nothing unasked.
  bool fuses_multiply_adds() const { return compute_capability_ > 0 || !dialect_.contracts(); }
  bool has_vectors() const { return form_ != Form::generic_scalar; }

  const Dialect& dialect() const { return dialect_; }

  // A call of one of the dialect's helper functions.
  std::string call(std::string_view function, const Lanes& arguments) const;

  void statement(const std::string& text);
  void run(std::string_view function, const Lanes& arguments = {}) {
    statement(call(function, arguments) + ";");
  }
  void barrier() { statement(dialect_.barrier()); }
  void unroll(int factor) { statement(dialect_.unroll(factor)); }

  // A barrier, and loads for later use, which `prefetch` writes on whichever side they keep going.
  template <typename Body>
  void barrier_and(Body&& prefetch) {
    if (dialect_.barrier_awaits_loads()) barrier();
    std::forward<Body>(prefetch)();
    if (!dialect_.barrier_awaits_loads()) barrier();
  }

  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    statement(fmt::format(format, std::forward<Args>(args)...));
  }

  // Writes `header { ... }` around what `body` writes. An empty header makes a bare scope.
  template <typename Body>
  void block(const std::string& header, Body&& body) {
    statement(header.empty() ? "{" : header + " {");
    const size_t outer_values = value_order_.size();
    ++depth_;
    std::forward<Body>(body)();
    --depth_;
    forget_values_after(outer_values);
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

  // Unrolls the loop in the text, for a compiler that would not.
  template <typename Body>
  void repeat(int64_t count, Body&& body) {
    for (int64_t i = 0; i < count; ++i) block("", [&] { body(Index(i)); });
  }

  // The same as loop(), for a count that is an expression, and at most `most`.
  template <typename Body>
  void loop(const std::string& counter, const std::string& count, int64_t most, Body&& body) {
    unroll(1);
    block(fmt::format("for (int {0} = 0; {0} < {1}; ++{0})", counter, count),
          [&] { body(Index::variable(counter, most)); });
  }

  // The name of a constant that holds the expression.
  std::string value(const std::string& type, const std::string& expression);

  // The same for an expression whose value changes, so that an earlier constant will not do.
  std::string snapshot(const std::string& type, const std::string& expression);

  void constant(const std::string& type, const std::string& name, const std::string& expression) {
    statement(dialect_.constant(type, name, expression));
  }

  // Declares an int that is known to lie in [0, extent).
  Index variable(const std::string& name, const std::string& expression, int64_t extent);
  Index variable(const std::string& name, const Index& index);

  std::string expression(const Index& index);

  std::string condition(const Bounds& bounds);

  // Whatever depends on a shape goes through the functions from here to sizes(). Their `name` tells
  // a size from others that happen to be equal.

  // A literal, or the name of an argument.
  std::string size(const std::string& name, int64_t value);
  std::string number(double value, DType dtype);

  // An index or bounds of the kernel IR, with their variables bound. The index must be a multiple
  // of `multiple`.
  Index bind(const Index& index, const Index::Bindings& bindings, int multiple = 1);
  Bounds bind(const Bounds& bounds, const Index::Bindings& bindings);

  // Adds the bound 0 <= index < extent.
  void require(Bounds& bounds, const Index& index, const std::string& name, int64_t extent);

  // Both return an index that is known to lie below `extent`, for a vector of `lanes`. The first
  // adds the bound under which it does, and the second clamps it.
  Index within(Bounds& bounds, const Index& index, const std::string& name, int64_t extent,
               int lanes = 1);
  Index clamped(const Index& index, const std::string& name, int64_t extent, int lanes = 1);

  // Declares the coordinates of `group` in a grid, under these names.
  Coordinates group_coordinates(const Lanes& names, const Shape& grid);

  // The values of the arguments that size() has made.
  const std::vector<uint32_t>& sizes() const { return sizes_; }

  // The part of `index` that is constant after unrolling becomes a separate offset, so that the
  // driver's compiler makes it the immediate offset of an instruction.
  Location locate(const View& view, const Index& index);

  const std::string& text() const { return text_; }

 private:
  void forget_values_after(size_t count);
  std::string generic_expression(const Index& index, const Index::Bindings& bindings);
  std::pair<std::string, std::string> divided(const std::string& dividend, const std::string& name,
                                              int64_t divisor);
  Bound generic_bound(const std::string& index, const std::string& extent);
  Index named(const std::string& expression, int64_t extent);

  const Dialect& dialect_;
  int compute_capability_;
  Form form_;
  std::vector<uint32_t> sizes_;
  std::map<std::pair<std::string, int64_t>, size_t> size_numbers_;
  std::string text_;
  size_t depth_ = 1;
  // The names of the values that are in scope, by type and expression, and those keys by age.
  std::unordered_map<std::string, std::string> values_;
  std::vector<const std::string*> value_order_;
  int next_name_ = 0;
  Index::Bindings unrolled_counters_;  // each bound to 0
};

}  // namespace anygpu::codegen
