#pragma once

#include <set>

#include "codegen/code.h"
#include "compiler/ir/kernel.h"

namespace anygpu::codegen {

// The view through which a kernel reaches the tensor of its nth access.
View tensor_view(const Access& access, size_t n);

// Where a load would read, and the condition under which it may.
struct Source {
  std::string address;  // as an argument of a helper function
  std::string exists;
};

// Writes a kernel's bodies for several neighbouring elements at once, with vector loads and stores
// wherever the addresses allow.
class BodyWriter {
 public:
  BodyWriter(const Kernel& kernel, Code& code);

  // Returns the body's results for each lane. Lane n reads nothing unless guards[n] hold, if given.
  std::vector<Lanes> evaluate(const Body& body, std::vector<Index::Bindings> lanes,
                              const std::vector<Lanes>& work_results,
                              const std::vector<Bounds>& guards = {});

  // Runs the epilogue and stores its results, for one element per lane.
  void write_epilogue(const std::vector<Index>& elements, const std::vector<Lanes>& work_results,
                      const std::vector<Bounds>& guards = {});

  // Stores one aligned vector, without the epilogue.
  void store(size_t output, const Index& first, const Lanes& values);

  // One aligned vector of a load, in its storage type.
  std::string load_packed(const Instruction& load, const Index::Bindings& bindings,
                          const Bounds& guards, int lanes);

  Source source_of(const Instruction& load, const Index::Bindings& bindings, const Bounds& guards);

  // a + b or a - b in float32, as a fused multiply-add where the code wants those.
  std::string sum(const std::string& a, const std::string& b, bool subtracts = false);

  // How many loads and stores have been written.
  int memory_operations() const { return stores_ + static_cast<int>(loads_.size()); }

 private:
  // A value that is a * b where the condition holds, if it has one, and else `otherwise`.
  struct Factors {
    std::string a;
    std::string b;
    std::string condition = {};
    std::string otherwise = {};
  };

  std::string choose(const Instruction& step, const Lanes& arguments,
                     const Index::Bindings& bindings);
  std::string apply(const Instruction& step, const Lanes& arguments);
  std::string compute(const Instruction& step, const std::vector<std::string>& arguments,
                      const Index::Bindings& bindings);
  Lanes load(const Instruction& step, const std::vector<Index::Bindings>& lanes,
             const std::vector<Bounds>& guards);
  int max_lanes(DType dtype) const;
  std::string load_vector(const Instruction& step, const Index& index, const Bounds& bounds,
                          int width);
  std::string rounded(const std::string& value, DType dtype);
  std::string packed(const Lanes& values, DType dtype);
  std::string unpacked(const std::string& vector, int lane, int lanes, DType dtype);

  const Kernel& kernel_;
  Code& code_;
  const Dialect& dialect_;
  std::map<int, View> views_;                     // by slot
  std::map<std::string, std::string> unrounded_;  // by the name of a 16-bit value
  std::map<std::string, Factors> products_;       // by name
  std::set<std::string> loads_;
  int stores_ = 0;
};

// The bindings of `count` lanes. Lane n has n added to the variable `along`.
std::vector<Index::Bindings> spread(const Index::Bindings& bindings, const std::string& along,
                                    int count);

// first, first + 1, ...
std::vector<Index> consecutive(const Index& first, int count);

// The widest vector, up to `limit`, in which every load of `body` can follow the variable `along`.
int vector_width(const Body& body, const std::string& along, int64_t extent, int limit);

}  // namespace anygpu::codegen
