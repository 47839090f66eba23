// Vector operations that C++20's ranges cannot say in one expression.
#pragma once

#include <algorithm>
#include <functional>
#include <vector>

namespace anygpu {

// The result of `function` for each item, which it visits in order.
template <typename Items, typename Function>
auto map_to_vector(const Items& items, const Function& function) {
  std::vector<std::decay_t<decltype(std::invoke(function, *items.begin()))>> results;
  results.reserve(items.size());
  for (const auto& item : items) results.push_back(std::invoke(function, item));
  return results;
}

template <typename Item>
std::vector<Item> concatenated(std::vector<Item> first, const std::vector<Item>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// Appends `item` unless it is there already, and returns its index.
template <typename Item>
size_t add_once(std::vector<Item>& items, const Item& item) {
  const size_t index = std::find(items.begin(), items.end(), item) - items.begin();
  if (index == items.size()) items.push_back(item);
  return index;
}

}  // namespace anygpu
