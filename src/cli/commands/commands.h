// What each command is given, and the function that carries it out. Failures are exceptions.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "caffe/io/imageset.h"
#include "caffe/run/training.h"
#include "cli/flags/device_choice.h"

namespace anygpu::cli {

// Of the value of -phase.
inline caffe::Phase phase_of(const std::string& flag) {
  return flag == "TEST" ? caffe::Phase::test : caffe::Phase::train;
}

struct TrainArguments {
  std::string solver;
  std::string logdir;
  std::string trace;
  std::string sigint_effect = "stop";
  std::string sighup_effect = "snapshot";
  caffe::TrainingOptions options;
  DeviceFlags device;
};
void run_train(const TrainArguments& arguments);

struct ModelArguments {
  caffe::Model model;
  int iterations = 50;
  bool json = false;
  DeviceFlags device;
};
void run_test(const ModelArguments& arguments);

struct TimeArguments : ModelArguments {
  std::string phase = "TRAIN";
  bool kernels = false;
  std::string trace;
};
void run_time(const TimeArguments& arguments);

void run_tune(const TimeArguments& arguments);

struct InspectArguments : ModelArguments {
  std::string phase = "TEST";
  std::vector<std::string> shapes;  // each BLOB=N,C,H,W
};
void run_inspect(const InspectArguments& arguments);

struct PredictArguments : ModelArguments {
  std::vector<std::string> inputs;  // each FILE or BLOB=FILE
  std::vector<std::string> shapes;
  std::optional<int> batch;
  std::string blobs;
  std::string output;
  std::string resize;
  bool rgb = false;
  std::string mean;
  std::string scale;
  std::string labels;
  std::optional<int> top;
};
void run_predict(const PredictArguments& arguments);

struct ClassificationArguments : ModelArguments {
  std::string mean;
  std::string labels;
  std::string image;
};
void run_classification(const ClassificationArguments& arguments);

struct ExtractFeaturesArguments : ModelArguments {
  std::string blobs;
  std::string databases;
  std::string backend;
  std::string mode;  // CPU or GPU
  std::string gpu;   // its number
};
void run_extract_features(const ExtractFeaturesArguments& arguments);

struct UpgradeArguments {
  std::string input;
  std::string output;
};
void run_upgrade_net_text(const UpgradeArguments& arguments);
void run_upgrade_net_binary(const UpgradeArguments& arguments);
void run_upgrade_solver_text(const UpgradeArguments& arguments);

struct DeviceArguments {
  bool json = false;
  DeviceFlags device;
};
void run_device_query(const DeviceArguments& arguments);

struct DoctorArguments {
  bool json = false;
  bool full = false;
  std::string device;
  std::string output = "anygpu-report.json";
};
void run_doctor(const DoctorArguments& arguments);

struct ConvertMnistArguments {
  std::string images;
  std::string labels;
  std::string database;
  std::string backend = "lmdb";
};
void run_convert_mnist(const ConvertMnistArguments& arguments);
void run_convert_siamese(const ConvertMnistArguments& arguments);

struct ConvertImagesetArguments {
  std::string root;
  std::string list;
  std::string database;
  std::string backend = "lmdb";
  bool shuffle = false;
  caffe::ImagesetOptions options;
};
void run_convert_imageset(const ConvertImagesetArguments& arguments);

struct ConvertCifarArguments {
  std::string input_folder;
  std::string output_folder;
  std::string backend = "lmdb";
};
void run_convert_cifar(const ConvertCifarArguments& arguments);

struct ImageMeanArguments {
  std::string database;
  std::string output;
  std::string backend = "lmdb";
};
void run_compute_image_mean(const ImageMeanArguments& arguments);

struct DemoArguments {
  std::string dataset;
  std::string folder;
  std::optional<int> iterations;
  Precision precision = Precision::fp32;
  DeviceFlags device;
};
void run_demo(const DemoArguments& arguments);

}  // namespace anygpu::cli
