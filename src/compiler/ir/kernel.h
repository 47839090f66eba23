// The kernel IR: what a device is asked to run. Nothing here is specific to one kind of device.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "compiler/ir/index.h"
#include "compiler/ir/target.h"
#include "graph/attention.h"

namespace anygpu {

// The variables that bodies are written in.
namespace variable {
inline constexpr const char* kElement = "i";  // the index into the kernel's outputs
inline constexpr const char* kTerm = "r";
inline constexpr const char* kBatch = "batch";
inline constexpr const char* kRow = "row";
inline constexpr const char* kColumn = "column";
inline constexpr const char* kDepth = "k";
inline constexpr const char* kTile = "tile";

// The variable that a `coordinate` instruction defines.
inline std::string of_instruction(size_t instruction) {
  return "at" + std::to_string(instruction);
}
}  // namespace variable

struct Instruction {
  enum class Kind : uint8_t {
    literal,     // `value`
    index,       // `index`, as a number
    load,        // element `index` of slot `source` if `bounds` hold, else 0
    choose,      // the first argument if `bounds` hold, else the second
    map,         // `op` of the arguments
    coordinate,  // the argument clamped to [0, value), which also becomes a variable
    result,      // result number `source` of the kernel's reduction or product
  };

  Kind kind;
  DType dtype;
  std::vector<int> arguments = {};  // earlier instructions
  ScalarOp op = ScalarOp::cast;
  double value = 0;
  int source = 0;
  Index index = {};
  Bounds bounds = {};

  bool operator==(const Instruction&) const = default;
};

// Straight-line code for one element.
struct Body {
  std::vector<Instruction> instructions;
  std::vector<int> results;

  DType dtype_of_result(size_t result) const { return instructions[results[result]].dtype; }
  bool empty() const { return results.empty(); }
  bool operator==(const Body&) const = default;
};

struct MapWork {
  bool operator==(const MapWork&) const = default;
};

// Result n is reductions[n] over result n of `terms`, a body in kElement and kTerm.
struct ReduceWork {
  ReduceShape shape;
  std::vector<Reduction> reductions;
  Body terms;
  Shape output_shape = {};  // a hint about which outputs read the same memory; it may be empty

  bool operator==(const ReduceWork&) const = default;
};

// The result is the sum over kDepth of left times right. Matrix products and all directions of
// convolution differ only in these bodies and in where a result goes. Each body gives the value of
// one load, or the literal 0 where it would read nothing but padding.
struct ProductWork {
  ProductShape shape;
  int64_t splits = 1;  // partial sum s goes to position + s * elements / splits

  Body left;       // in kBatch, kRow and kDepth
  Body right;      // in kBatch, kColumn and kDepth
  Index position;  // in kBatch, kRow and kColumn
  Bounds bounds;   // results outside them are dropped
  // In a strided input gradient, the depth consists of `taps` equal parts. Most stride phases use
  // only some of them, and a device may skip the others, which are all zeros. `live_taps` is empty
  // if every phase uses every tap.
  int64_t taps = 1;
  std::vector<std::vector<int>> live_taps = {};  // by phase; the phases divide the batch equally

  bool operator==(const ProductWork&) const = default;
};

// The op::Attention nodes of one pass. Its epilogue only stores, one output for each of `results`.
struct AttentionWork {
  AttentionShape shape;
  Scoring scoring;
  std::vector<op::Attention::Result> results;
  // Where each result's element goes. In all bodies and here, kBatch counts the heads of the whole
  // batch, and only key heads for a tensor that has those.
  std::vector<Index> positions = {};  // in kBatch, kRow and kDepth

  // Each is one load, of feature kDepth at position kRow.
  Body queries = {};
  Body keys = {};
  Body values = {};
  Body output_gradient = {};

  // For query kRow and key kColumn. One that is left out is empty.
  Body bias = {};
  Body visible = {};
  Body factors = {};
  Body spans = {};  // both ends, for the block of row kRow; here kBatch does not count heads

  Body statistics = {};  // for a gradient: the maximum, log sum and delta of query kRow

  AttentionPass pass() const { return pass_of(results[0]); }
  bool is_plain() const { return has_plain_scores(scoring, !bias.empty(), !visible.empty()); }
  DType dtype() const { return queries.dtype_of_result(0); }
  bool operator==(const AttentionWork&) const = default;
};

// An op::TileTransform. Only a target that asks for Winograd's method gets one.
struct TransformWork {
  int64_t tiles = 1;
  op::TileTransform::Matrix matrix;
  Body elements = {};                 // of the tile kTile, row by row
  std::vector<Index> positions = {};  // of its results, likewise
  std::vector<Bounds> bounds = {};    // by result; one outside its bounds is dropped

  // Where it ends a convolution, result kRow of tile kTile is also the sum over kTerm of the
  // product of these two factors.
  int64_t terms = 0;
  Body factors = {};

  bool operator==(const TransformWork&) const = default;
};

// An op::Stencil. Only a target that has loops for those gets one.
struct StencilWork {
  op::Stencil stencil;
  std::vector<Shape> shapes;  // of the inputs, and then of the result
  Body inputs;                // one load for each, of a whole slot in its order

  bool operator==(const StencilWork&) const = default;
};

// An op::Scatter. It has one output, and no other epilogue than storing.
struct ScatterWork {
  int64_t count = 1;
  Body placements;  // an index and its value, for each kElement below `count`

  bool operator==(const ScatterWork&) const = default;
};

// An op::RadixHistogram.
struct RadixHistogramWork {
  int64_t rows = 1;
  int64_t length = 1;
  Body digits;  // in kElement, which runs through all rows

  bool operator==(const RadixHistogramWork&) const = default;
};

// An op::Call. Instruction n of the epilogue stands for parameter n: a load, or one of the results.
struct CallWork {
  std::shared_ptr<const Callee> callee;

  bool operator==(const CallWork&) const = default;
};

// A placeholder for a scan during scheduling. No device ever gets one.
struct PlannedLoop;
struct LoopWork {
  std::shared_ptr<const PlannedLoop> loop;

  bool operator==(const LoopWork&) const = default;
};

// A tensor that a kernel touches.
struct Access {
  int slot;
  DType dtype;
  bool written;
};

// Does its work, then runs the epilogue for each element and stores the epilogue's results.
struct Kernel {
  std::string name;
  std::vector<std::string> origins;
  int64_t elements = 0;
  // The shape of the elements, or of a reduction's terms. It is a hint about which of them read the
  // same memory.
  Shape shape;
  std::variant<MapWork, ReduceWork, ProductWork, AttentionWork, TransformWork, StencilWork,
               ScatterWork, RadixHistogramWork, CallWork, LoopWork>
      work;
  Body epilogue;
  std::vector<int> outputs;  // one slot per result of the epilogue
  // For one that makes partial results, the kernel that it was split from.
  std::shared_ptr<const Kernel> whole = nullptr;
  bool is_join = false;  // it reduces the partial results of another

  std::vector<const Body*> bodies() const;
  // The load instructions of all bodies.
  std::vector<Instruction*> loads();

  // Each slot once, in order of first use.
  std::vector<Access> accesses() const;

  // The slot of each parameter of a CallWork.
  std::vector<int> parameter_slots() const;

  bool operator==(const Kernel&) const = default;
};

}  // namespace anygpu
