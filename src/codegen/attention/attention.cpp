// Fused attention. The forward pass takes the softmax online, a block of keys at a time. The two
// backward passes compute the scores again: one sums over the keys and the other over the queries,
// so that no two groups add to the same result.
#include <cmath>
#include <numbers>
#include <numeric>

#include "codegen/attention/grid.h"
#include "codegen/attention_tiles.h"
#include "codegen/generators/generators.h"

namespace anygpu::codegen {
namespace {

class AttentionGenerator {
 public:
  AttentionGenerator(const Kernel& kernel, const GpuTarget& target, Code& code)
      : work_(std::get<AttentionWork>(kernel.work)),
        tile_(target.attention_tile(work_)),
        code_(code),
        dialect_(code.dialect()),
        writer_(kernel, code),
        grid_(work_, tile_, code, writer_),
        owns_keys_(work_.pass() == AttentionPass::keys),
        columns_(tile_.columns / tile_.row_items),
        to_exponent_(number(std::numbers::log2e * (work_.is_plain() ? work_.scoring.scale : 1))) {
    const AttentionShape& shape = work_.shape;
    std::vector<Matrix> own = {{"queries", &work_.queries, shape.queries, shape.features}};
    if (!work_.output_gradient.empty()) {
      own.push_back({"gradients", &work_.output_gradient, shape.queries, shape.value_features});
    }
    other_ = {{"keys", &work_.keys, shape.keys, shape.features},
              {"values", &work_.values, shape.keys, shape.value_features}};
    if (owns_keys_) std::swap(own, other_);
    const AttentionCore::Setup setup{tile_, own,    other_, grid_.own(), grid_.first_feature(),
                                     code,  writer_};
    if (tile_.core == Core::matrix) {
      matrices_ = {target.matrix_unit(), work_.dtype()};
      core_ = make_matrix_core(setup, padded_features(shape), matrices_.unit);
    } else if (tile_.core >= Core::tensor) {
      core_ = make_tensor_core(setup, padded_features(shape));
    } else {
      core_ = make_portable_core(setup);
    }
  }

  KernelCode generate() && {
    if (work_.pass() == AttentionPass::forward) {
      forward();
    } else {
      backward();
    }
    const int64_t features = work_.shape.features + work_.shape.value_features;
    return {.text = code_.text(),
            .groups = grid_.groups(),
            .group_size = tile_.items(),
            .work_per_group = grid_.most_steps() * tile_.rows * tile_.columns * features * 2,
            .matrices = matrices_};
  }

 private:
  using Matrix = AttentionCore::Matrix;
  using Result = op::Attention::Result;
  using Rows = AttentionCore::Rows;

  // What the softmax's gradient needs to know about a query.
  struct Statistics {
    std::string maximum;
    std::string log2_sum;  // negated
    std::string delta;
  };

  std::string number(double value) const { return dialect_.literal(value, DType::float32); }
  std::string real(const std::string& expression) { return code_.snapshot("float", expression); }

  std::string two_to_the(const std::string& exponent) {
    const bool has_ptx = tile_.core == Core::tensor || tile_.core == Core::warpgroup;
    return real(code_.call(has_ptx ? "flushed_two_to_the" : "two_to_the", {exponent}));
  }

  void assign(const char* block, int row, int column, const std::string& value) {
    code_.line("{} = {};", core_->element(block, row, column), value);
  }

  template <typename Action>
  void for_each_score(Action action) {
    for (int column = 0; column < columns_; ++column) {
      for (int row = 0; row < tile_.item_rows; ++row) action(row, column);
    }
  }

  template <typename Body>
  void for_each_step(Body body) {
    core_->prefetch(0, grid_.other(0), "1");
    code_.loop("step", "steps", kMaxElements, [&](const Index& step) {
      core_->await_rows();
      core_->prefetch(step + 1, grid_.other(step + 1), "step + 1 < steps");
      body(step, grid_.other(step));
    });
    core_->await_rows();
  }

  // Sets the scores of a block that must not count to `value`, in each of `blocks`.
  void exclude(const Rows& rows, const std::vector<const char*>& blocks, double value) {
    const std::string is_edge = grid_.is_edge(rows);
    if (is_edge.empty()) return;
    code_.block("if (" + is_edge + ")", [&] {
      for_each_score([&](int row, int column) {
        const std::string is_excluded =
            grid_.is_excluded(grid_.score_at(rows, core_->row(row), core_->column(column)));
        for (const char* block : blocks) {
          assign(block, row, column,
                 fmt::format("({}) ? {} : {}", is_excluded, number(value),
                             core_->element(block, row, column)));
        }
      });
    });
  }

  // The value of the bias, the mask or the factor for a score.
  std::string read(const Body& body, const Rows& rows, int row, int column) {
    const auto [batch, query, key] = grid_.score_at(rows, core_->row(row), core_->column(column));
    const Index::Bindings at = {
        {variable::kBatch, batch},
        {variable::kRow, code_.clamped(query, "query", work_.shape.queries)},
        {variable::kColumn, code_.clamped(key, "key", work_.shape.keys)}};
    return writer_.evaluate(body, {at}, {})[0][0];
  }

  // A score, and its derivative with respect to the scaled dot product where that is not 1.
  std::pair<std::string, std::string> score_of(const Rows& rows, int row, int column) {
    const Scoring& scoring = work_.scoring;
    std::string score = core_->element("scores", row, column);
    std::string derivative;
    double factor = work_.is_plain() ? 1 : scoring.scale;
    if (scoring.soft_cap > 0) {
      const std::string ratio = real(score + " * " + number(scoring.scale / scoring.soft_cap));
      score = real(dialect_.scalar_op(ScalarOp::tanh, DType::float32, {ratio}));
      derivative = real(fmt::format("1.0f - {0} * {0}", score));
      factor = scoring.soft_cap;
    }
    if (!work_.is_plain()) {
      const std::string bias = work_.bias.empty() ? "0.0f" : read(work_.bias, rows, row, column);
      score = real(fmt::format("fma({}, {}, {})", score, number(factor), bias));
    }
    if (work_.visible.empty()) return {score, derivative};
    const std::string visible = read(work_.visible, rows, row, column);
    if (scoring.hidden_score != -INFINITY) {
      derivative = real(
          fmt::format("{} != 0 ? {} : 0.0f", visible, derivative.empty() ? "1.0f" : derivative));
    }
    return {real(fmt::format("{} != 0 ? {} : {}", visible, score, number(scoring.hidden_score))),
            derivative};
  }

  std::string times_factor(const std::string& value, const Rows& rows, int row, int column) {
    return work_.factors.empty() ? value : value + " * " + read(work_.factors, rows, row, column);
  }

  // While a row has seen no key, its maximum is -infinity and 0 takes its place.
  std::string shift_for(const std::string& maximum) {
    return real(fmt::format("{0} == {1} ? 0.0f : {0}", maximum, number(-INFINITY)));
  }

  // Turns the scores into weights, and scales what has been summed to the new maxima.
  void update_softmax(const Rows& rows) {
    const auto larger = [&](const std::string& a, const std::string& b) {
      return code_.call("larger_of", {a, b});
    };
    Lanes maxima;
    for (int row = 0; row < tile_.item_rows; ++row) maxima.push_back(fmt::format("maximum{}", row));
    for_each_score([&](int row, int column) {
      maxima[row] = real(larger(maxima[row], core_->element("scores", row, column)));
    });
    maxima = core_->combine_rows(maxima, larger);
    for (int row = 0; row < tile_.item_rows; ++row) {
      const std::string shift = shift_for(maxima[row]);
      const auto weight_of = [&](const std::string& score) {
        return two_to_the(fmt::format("({} - {}) * {}", score, shift, to_exponent_));
      };
      const std::string correction = weight_of(fmt::format("maximum{}", row));
      code_.line("maximum{} = {};", row, maxima[row]);
      std::string total = "0.0f";
      for (int column = 0; column < columns_; ++column) {
        const std::string weight = weight_of(core_->element("scores", row, column));
        total = column == 0 ? weight : real(total + " + " + weight);
        assign("scores", row, column, times_factor(weight, rows, row, column));
      }
      code_.line("total{0} = fma(total{0}, {1}, {2});", row, correction, total);
      for (int column = 0; column < core_->sum_width(other_[1]) / tile_.row_items; ++column) {
        code_.line("{} *= {};", core_->element("sums1", row, column), correction);
      }
    }
  }

  void forward() {
    core_->declare("sums1", core_->sum_width(other_[1]));
    Lanes totals;
    for (int row = 0; row < tile_.item_rows; ++row) {
      code_.line("float maximum{} = {};", row, number(-INFINITY));
      code_.line("float {} = 0.0f;", totals.emplace_back(fmt::format("total{}", row)));
    }
    for_each_step([&](const Index& step, const Rows& rows) {
      core_->declare("scores", tile_.columns);
      core_->multiply("scores", 0, step, rows);
      core_->await_products();
      if (!work_.is_plain() || !work_.visible.empty()) {
        for_each_score([&](int row, int column) {
          assign("scores", row, column, score_of(rows, row, column).first);
        });
      }
      exclude(rows, {"scores"}, -INFINITY);
      update_softmax(rows);
      core_->accumulate("sums1", "scores", 1, step, rows);
      core_->await_products();
    });

    totals =
        core_->combine_rows(totals, [](const auto& a, const auto& b) { return a + " + " + b; });
    for (int row = 0; row < tile_.item_rows; ++row) {
      const std::string total = real(fmt::format("{0} == 0.0f ? 1.0f : {0}", totals[row]));
      store_sums(Result::output, 1, row, real("1.0f / " + total));
      store_statistic(Result::maxima, row, shift_for(fmt::format("maximum{}", row)));
      store_statistic(Result::log_sums, row,
                      real(dialect_.scalar_op(ScalarOp::log, DType::float32, {total})));
    }
  }

  Statistics read_statistics(const Index& batch, const Index& query) {
    const Index::Bindings at = {
        {variable::kBatch, batch},
        {variable::kRow, code_.clamped(query, "query", work_.shape.queries)}};
    const std::vector<Lanes> values = writer_.evaluate(work_.statistics, {at}, {});
    return {values[0][0], code_.value("float", values[1][0] + " * " + number(-std::numbers::log2e)),
            values[2][0]};
  }

  // In the pass for keys, every work-item needs the statistics of many queries. They go through
  // local memory, one step ahead.
  bool stages_statistics() const { return owns_keys_ && tile_.core != Core::registers; }

  Location staged(const Index& step, int which, const Index& column) {
    return code_.locate(statistics_, (step % 2 * 3 + which) * tile_.columns + column);
  }

  Statistics fetch_statistics(const Index& step) {
    const Rows rows = grid_.other(step);
    return read_statistics(rows.batch,
                           rows.first + Index::variable("item", tile_.items()) % tile_.columns);
  }

  void stage_statistics(const Index& step, const Statistics& own) {
    code_.block(fmt::format("if (item < {})", tile_.columns), [&] {
      int which = 0;
      for (const std::string& value : {own.maximum, own.log2_sum, own.delta}) {
        const Location to = staged(step, which++, Index::variable("item", tile_.columns));
        code_.statement(dialect_.store(to, DType::float32, 1, value));
      }
    });
  }

  Statistics statistics_of_column(const Index& step, const Rows& rows, int column) {
    if (!stages_statistics())
      return read_statistics(rows.batch, rows.first + core_->column(column));
    const int lanes = core_->adjacent_columns();
    const auto get = [&](int which) {
      const Location from = staged(step, which, core_->column(column / lanes * lanes));
      const std::string vector = code_.value(dialect_.storage_type(DType::float32, lanes),
                                             dialect_.load(from, DType::float32, lanes));
      return dialect_.component(vector, column % lanes, lanes);
    };
    return {get(0), get(1), get(2)};
  }

  // Turns the scores into weights, and the weights' gradients into those of the dot products.
  void differentiate_softmax(const Rows& rows, int row, int column, const Statistics& query) {
    const auto [score, derivative] = score_of(rows, row, column);
    const std::string weight = two_to_the(
        fmt::format("fma({} - {}, {}, {})", score, query.maximum, to_exponent_, query.log2_sum));
    const std::string gradient =
        times_factor(core_->element("score_gradients", row, column), rows, row, column);
    assign("score_gradients", row, column,
           fmt::format("{} * ({} - {}){}", weight, gradient, query.delta,
                       derivative.empty() ? "" : " * " + derivative));
    if (owns_keys_) assign("scores", row, column, times_factor(weight, rows, row, column));
  }

  void backward() {
    core_->declare_running_sums("sums0", core_->sum_width(other_[0]));
    if (owns_keys_) core_->declare_running_sums("sums1", core_->sum_width(other_[1]));
    std::vector<Statistics> of_rows;
    for (int row = 0; row < tile_.item_rows && !owns_keys_; ++row) {
      of_rows.push_back(read_statistics(grid_.own().batch, grid_.own().first + core_->row(row)));
    }
    if (stages_statistics()) {
      code_.statement(
          dialect_.local_array(statistics_.array, DType::float32, 4, 6 * tile_.columns / 4, 0));
      code_.statement(dialect_.local_view(statistics_, ""));
      stage_statistics(0, fetch_statistics(0));
    }
    for_each_step([&](const Index& step, const Rows& rows) {
      const Statistics next = stages_statistics() ? fetch_statistics(step + 1) : Statistics();
      core_->declare("scores", tile_.columns);
      core_->declare("score_gradients", tile_.columns);
      core_->multiply("scores", 0, step, rows);
      core_->multiply("score_gradients", 1, step, rows);
      core_->await_products();
      if (stages_statistics()) stage_statistics(step + 1, next);
      for_each_score([&](int row, int column) {
        differentiate_softmax(rows, row, column,
                              owns_keys_ ? statistics_of_column(step, rows, column) : of_rows[row]);
      });
      exclude(rows, {"scores", "score_gradients"}, 0);
      if (owns_keys_) core_->accumulate("sums1", "scores", 1, step, rows);
      core_->accumulate("sums0", "score_gradients", 0, step, rows);
      core_->await_products();
    });
    core_->finish();
    for (int row = 0; row < tile_.item_rows; ++row) {
      store_sums(owns_keys_ ? Result::key_gradient : Result::query_gradient, 0, row,
                 number(work_.scoring.scale));
      store_sums(Result::value_gradient, 1, row, "1.0f");
    }
  }

  // Stores the values of a row from `feature` on, if the kernel has that result.
  void store(Result result, int row, const Index& feature, int64_t features, const Lanes& values) {
    const size_t output = std::ranges::find(work_.results, result) - work_.results.begin();
    const auto lanes = static_cast<int>(values.size());
    Bounds exists;
    const Index own = code_.within(exists, grid_.own().first + core_->row(row), "own length",
                                   owns_keys_ ? work_.shape.keys : work_.shape.queries);
    const Index::Bindings at = {
        {variable::kBatch, grid_.own().batch},
        {variable::kRow, own},
        {variable::kDepth, code_.within(exists, feature, "features", features, lanes)}};
    code_.only_if(exists,
                  [&] { writer_.store(output, code_.bind(work_.positions[output], at), values); });
  }

  bool has(Result result) const { return std::ranges::count(work_.results, result) > 0; }

  // The first work-item of the row stores it, which is the one that holds feature 0.
  void store_statistic(Result result, int row, const std::string& value) {
    if (has(result)) store(result, row, grid_.first_feature() + core_->column(0), 1, {value});
  }

  void store_sums(Result result, size_t which, int row, const std::string& factor) {
    if (!has(result)) return;
    const int64_t features = other_[which].features;
    const int lanes = static_cast<int>(std::gcd<int64_t>(features, core_->adjacent_columns()));
    for (int first = 0; first < core_->sum_width(other_[which]) / tile_.row_items; first += lanes) {
      Lanes values;
      for (int lane = 0; lane < lanes; ++lane) {
        values.push_back(core_->element(fmt::format("sums{}", which), row, first + lane) + " * " +
                         factor);
      }
      store(result, row, grid_.first_feature() + core_->column(first), features, values);
    }
  }

  const AttentionWork& work_;
  AttentionTile tile_;
  Code& code_;
  const Dialect& dialect_;
  BodyWriter writer_;
  AttentionGrid grid_;
  bool owns_keys_;
  int columns_;              // of the scores, in one work-item
  std::string to_exponent_;  // the factor from a difference of scores to a power of two
  std::vector<Matrix> other_;
  std::unique_ptr<AttentionCore> core_;
  View statistics_{Space::local, "statistics", DType::float32, true, "staged"};
  MatrixUse matrices_;
};

}  // namespace

KernelCode generate_attention(const Kernel& kernel, const GpuTarget& target, Code& code) {
  return AttentionGenerator(kernel, target, code).generate();
}

}  // namespace anygpu::codegen
