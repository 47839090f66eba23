#pragma once

#include <optional>
#include <string>
#include <vector>

#include "caffe/io/net_definition.h"
#include "caffe/io/proto_files.h"
#include "caffe/schema/solver.pb.h"

namespace anygpu::caffe {

// What a solver file says, checked, with its nets read and given their states.
struct SolverDefinition {
  // `type` overrides the file's.
  SolverDefinition(const std::string& text, const std::string& file,
                   const std::optional<std::string>& type = {});

  // The files that `weights` lists.
  std::vector<std::filesystem::path> weights() const;

  proto::SolverParameter options;
  SourceLocations locations;
  NetDefinition train_net;
  std::vector<NetDefinition> test_nets;  // one per test_iter
};

}  // namespace anygpu::caffe
