// A run's state, in the message that Caffe reads and writes too.
#pragma once

#include "caffe/schema/blobs.pb.h"
#include "caffe/solver/optimizer.h"
#include "caffe/solver/update_rules.h"

namespace anygpu::caffe {

// Builds a solver state, except for its continuation and the name of its weights.
proto::SolverState state_of(const Progress& progress, const Net& net, const Optimizer& optimizer);

// Restores the optimizer's history and loss scale.
void restore_optimizer(const proto::SolverState& state, const Net& net, const Optimizer& optimizer);

proto::NetPosition position_of(const Net& net);

// Before the net's first pass. Returns the recurrent states that belong to other replicas.
std::vector<proto::BlobProto> restore_position(const proto::NetPosition& position, Net& net);

}  // namespace anygpu::caffe
