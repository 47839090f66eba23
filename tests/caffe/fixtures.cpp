#include "fixtures.h"

#include <cmath>
#include <numeric>

#include <gtest/gtest.h>

#include "caffe/io/net_definition.h"
#include "caffe/net/pass.h"
#include "support/error.h"
#include "support/test_device.h"

namespace anygpu::caffe {

TestNet::TestNet(const std::string& text, data::SourceOpener open_source)
    : workspace(testing::test_device(), 1) {
  workspace.open_source = std::move(open_source);
  net = build_net(parse_net(text, "net.prototxt"), workspace);
}

void TestNet::set_input(const std::string& name, const Floats& values) const {
  net.inputs.at(name).write(values);
}

std::vector<Floats> TestNet::compute(const std::vector<Value>& values) {
  Recorder recorder(workspace.arena, Recorder::Keep::latest);
  for (const Value& value : values) recorder.record(value);
  Pass pass(net, workspace, {recorder.assignments()});
  pass.run();
  std::vector<Floats> results;
  results.reserve(values.size());
  for (const Value& value : values) results.push_back(recorder.read(value));
  return results;
}

Scratch::Scratch()
    : folder_(os::temporary_sibling(std::filesystem::temp_directory_path() / "anygpu-test")) {
  os::create_private_directory(folder_.path());
}

std::string Scratch::write(const std::string& name, const std::string& content) const {
  os::write_file_atomically(*this / name, content);
  return *this / name;
}

std::string input_text(const std::string& name, const Shape& shape) {
  return fmt::format(
      "layer {{ name: '{0}' type: 'Input' top: '{0}' "
      "input_param {{ shape {{ dim: {1} }} }} }}\n",
      name, to_string(shape));
}

std::vector<data::Record> counting_records(int count, int channels, int height, int width) {
  std::vector<data::Record> records;
  int value = 0;
  for (int label = 0; label < count; ++label) {
    data::Record record = {channels, height, width, {}, {}, label};
    while (std::ssize(record.bytes) < record.size()) record.bytes += static_cast<char>(value++);
    records.push_back(record);
  }
  return records;
}

data::SourceOpener serve(std::vector<data::Record> records) {
  auto shared = std::make_shared<const std::vector<data::Record>>(std::move(records));
  return [shared](const std::string&) { return std::make_unique<data::MemorySource>(shared); };
}

Floats counting(int count, float first) {
  Floats values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

void expect_near(const Floats& actual, const Floats& expected, double tolerance) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    ASSERT_NEAR(actual[i], expected[i], tolerance * (1 + std::abs(expected[i]))) << "element " << i;
  }
}

void expect_error(const std::function<void()>& action, const std::string& part) {
  try {
    action();
    ADD_FAILURE() << "no error, where one should say: " << part;
  } catch (const Error& error) {
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, part, error.what());
  }
}

}  // namespace anygpu::caffe
