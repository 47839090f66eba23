#include <algorithm>
#include <cctype>
#include <cmath>

#include "anygpu/linalg.h"
#include "anygpu/math.h"
#include "anygpu/reductions.h"
#include "anygpu/shapes.h"
#include "arrays/core/operation.h"

namespace ag {
namespace {

// An array, and a label for each axis. The axes of an ellipsis have the labels 1, 2, ... from its
// end.
struct Term {
  Array array;
  std::string labels;

  int axis(char label) const { return static_cast<int>(labels.find(label)); }
  int64_t extent(char label) const { return array.shape()[axis(label)]; }
};

bool has(std::string_view labels, char label) {
  return labels.find(label) != std::string_view::npos;
}

bool is_letter(char label) {
  return std::isalpha(static_cast<unsigned char>(label)) != 0;
}

// Without `rank`, an ellipsis stands for `dots` axes.
std::string labels_of(std::string text, std::optional<int> rank, int dots = 0) {
  const size_t place = text.find("...");
  if (place != std::string::npos) text.erase(place, 3);
  if (!std::ranges::all_of(text, is_letter)) fail("einsum: \"{}\" is not made of letters", text);
  if (place != std::string::npos) {
    const int count = rank ? *rank - static_cast<int>(text.size()) : dots;
    for (int label = 1; label <= count; ++label) text.insert(place, 1, static_cast<char>(label));
  }
  if (rank && std::ssize(text) != *rank) fail("einsum: \"{}\" does not name {} axes", text, *rank);
  return text;
}

std::string result_labels(const std::string& all, const std::optional<std::string>& given) {
  int dots = 0;
  for (const char label : all) dots = std::max<int>(dots, is_letter(label) ? 0 : label);
  std::string labels = labels_of(given.value_or("..."), std::nullopt, dots);
  for (char label = 'A'; label <= 'z' && !given; ++label) {
    if (std::ranges::count(all, label) == 1) labels += label;
  }
  for (const char label : labels) {
    if (!has(all, label) || std::ranges::count(labels, label) > 1) {
      fail("einsum: the result's \"{}\" must stand there once, and in an operand", label);
    }
  }
  if (dots > 0 && !has(labels, 1)) fail("einsum: the result needs an ellipsis too");
  return labels;
}

Term without_repeated_labels(Term term) {
  for (int first = 0; first < std::ssize(term.labels); ++first) {
    const char label = term.labels[first];
    const auto last = static_cast<int>(term.labels.rfind(label));
    if (last == first) continue;
    if (term.array.shape()[first] != term.array.shape()[last])
      fail("einsum: the axes \"{}\" differ in size", label);
    term.array = diagonal(moveaxis(term.array, {first, last}, {-2, -1}));
    term.labels.erase(last, 1).erase(first, 1) += label;
    return without_repeated_labels(term);
  }
  return term;
}

Array arranged(const Term& term, const std::string& labels) {
  const auto axis = [&](char label) { return term.axis(label); };
  return permute_dims(term.array, anygpu::map_to_vector(labels, axis));
}

Term summed_to(Term term, const std::string& needed) {
  std::vector<int> axes;
  for (const char label : term.labels) {
    if (!has(needed, label)) axes.push_back(term.axis(label));
  }
  std::erase_if(term.labels, [&](char label) { return !has(needed, label); });
  return {sum(term.array, axes, false, term.array.dtype()), term.labels};
}

Term contracted(Term a, Term b, const std::string& needed) {
  a = summed_to(a, needed + b.labels);
  b = summed_to(b, needed + a.labels);
  std::string batch;
  std::string rows;
  std::string depth;
  for (const char label : a.labels)
    (!has(b.labels, label) ? rows : has(needed, label) ? batch : depth) += label;
  std::string columns = b.labels;
  std::erase_if(columns, [&](char label) { return has(a.labels, label); });

  const auto extents = [&](const std::string& labels) {
    const auto size = [&](char label) { return (has(a.labels, label) ? a : b).extent(label); };
    return anygpu::map_to_vector(labels, size);
  };
  const auto matrices = [&](const Term& term, const std::string& down, const std::string& across) {
    const auto count = [&](const std::string& labels) {
      return anygpu::element_count(extents(labels));
    };
    return reshape(arranged(term, batch + down + across),
                   {count(batch), count(down), count(across)});
  };
  const Array left = matrices(a, rows, depth);
  const Array right = matrices(b, depth, columns);
  const std::string labels = batch + rows + columns;
  return {reshape(depth.empty() ? left * right : matmul(left, right), extents(labels)), labels};
}

// Broadcasts the terms, so that each label has the same size in all of them.
std::map<char, int64_t> broadcast(std::vector<Term>& terms) {
  std::map<char, int64_t> extents;
  for (const Term& term : terms) {
    for (const char label : term.labels) {
      int64_t& extent = extents.try_emplace(label, 1).first->second;
      extent = anygpu::common_shape("einsum", {extent}, {term.extent(label)})[0];
    }
  }
  for (Term& term : terms) {
    Shape shape;
    for (const char label : term.labels) shape.push_back(extents[label]);
    term.array = broadcast_to(term.array, shape);
  }
  return extents;
}

// A greedy contraction order: contracts the pair of terms with the smallest result.
void contract_best_pair(std::vector<Term>& terms, const std::string& result,
                        const std::map<char, int64_t>& extents) {
  const auto needed_without = [&](size_t i, size_t j) {
    std::string needed = result;
    for (size_t k = 0; k < terms.size(); ++k) needed += k != i && k != j ? terms[k].labels : "";
    return needed;
  };
  std::tuple<double, size_t, size_t> best = {INFINITY, 0, 1};
  for (size_t j = 1; j < terms.size(); ++j) {
    for (size_t i = 0; i < j; ++i) {
      const std::string needed = needed_without(i, j);
      double size = 1;
      for (const auto& [label, extent] : extents) {
        if (has(needed, label) && has(terms[i].labels + terms[j].labels, label))
          size *= as_double(extent);
      }
      best = std::min(best, {size, i, j});
    }
  }
  const auto [size, i, j] = best;
  terms[i] = contracted(terms[i], terms[j], needed_without(i, j));
  terms.erase(terms.begin() + static_cast<ptrdiff_t>(j));
}

}  // namespace

Array einsum(std::string_view subscripts, const Arrays& operands) {
  std::string text(subscripts);
  std::erase(text, ' ');
  std::optional<std::string> given;
  if (const size_t arrow = text.find("->"); arrow != std::string::npos) {
    given = text.substr(arrow + 2);
    text.resize(arrow);
  }
  if (std::ranges::count(text, ',') + 1 != std::ssize(operands)) {
    fail("einsum: \"{}\" does not name {} operands", subscripts, operands.size());
  }
  std::vector<Term> terms;
  std::string all;
  for (const Array& operand : operands) {
    const std::string labels = labels_of(text.substr(0, text.find(',')), operand.ndim());
    text.erase(0, text.find(',') + 1);
    all += labels;
    terms.push_back(without_repeated_labels({astype(operand, result_type(operands)), labels}));
  }
  const std::string result = result_labels(all, given);
  const std::map<char, int64_t> extents = broadcast(terms);
  while (terms.size() > 1) contract_best_pair(terms, result, extents);
  return arranged(summed_to(terms[0], result), result);
}

}  // namespace ag
