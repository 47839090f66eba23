// The demo's built-in models, written as Caffe solvers that hold their nets.
#pragma once

#include <string>

#include "data/pipeline/datasets.h"

namespace anygpu::cli {

// What the models' Data layers call their sources.
inline constexpr const char* kDemoTrainSource = "train";
inline constexpr const char* kDemoTestSource = "test";
inline constexpr int kDemoClasses = 10;

struct DemoModel {
  std::string name;
  std::string train_transform;
  std::string test_transform;
  std::string layers;  // from the blob "data" to the blob "scores"
  float learning_rate = 0;
  int iterations = 0;
};

// For a CPU, the model and its iterations are sized to take about a minute on two cores.
DemoModel demo_model(data::Format format, bool for_cpu);

// It tests once, at the end, on each of the test images, and reports "accuracy".
std::string demo_solver(const DemoModel& model, int iterations, int test_images);

}  // namespace anygpu::cli
