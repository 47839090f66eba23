#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "caffe/net/net.h"
#include "caffe/run/training.h"
#include "os/files.h"

namespace anygpu::caffe {

using Floats = std::vector<float>;

// A net built from text, whose blobs and gradients can be read.
class TestNet {
 public:
  explicit TestNet(const std::string& text, data::SourceOpener open_source = {});

  void set_input(const std::string& name, const Floats& values) const;
  Value blob(const std::string& name) const { return net.blobs.at(name).value; }

  // Each is one pass.
  std::vector<Floats> compute(const std::vector<Value>& values);
  Floats output(const std::string& name) { return compute({blob(name)})[0]; }

  Workspace workspace;
  Net net;
};

// A folder that lasts as long as a test.
class Scratch {
 public:
  Scratch();

  std::string operator/(const std::string& name) const { return (folder_.path() / name).string(); }

  // Returns the file's path.
  std::string write(const std::string& name, const std::string& content) const;

 private:
  os::ScopedRemoval folder_;
};

// Remembers what it hears.
struct Listener : TrainingObserver {
  void on_note(const std::string& text) override { notes += text + "\n"; }
  void on_start(const TrainingStart& event) override { start = event; }
  TrainingRequest on_iteration(int done) override {
    return done == when ? request : TrainingRequest();
  }
  void on_loss(const LossReport& report) override { losses.push_back(report); }
  void on_final_loss(int /*iteration*/, float loss) override { final_loss = loss; }
  void on_test(const TestReport& report) override { tests.push_back(report); }

  int when = -1;
  TrainingRequest request;

  std::string notes;
  TrainingStart start;
  std::vector<LossReport> losses;
  std::optional<float> final_loss;
  std::vector<TestReport> tests;
};

// An Input layer.
std::string input_text(const std::string& name, const Shape& shape);

// Record i has label i, and values that count on from those of the record before.
std::vector<data::Record> counting_records(int count, int channels, int height, int width);
data::SourceOpener serve(std::vector<data::Record> records);

// first, first + 1, ...
Floats counting(int count, float first = 1);

void expect_near(const Floats& actual, const Floats& expected, double tolerance = 1e-5);
void expect_error(const std::function<void()>& action, const std::string& part);

}  // namespace anygpu::caffe
