// Host-side collectives of a training run. Every replica must make each call.
#pragma once

#include "caffe/run/training.h"
#include "caffe/schema/blobs.pb.h"
#include "caffe/solver/definition.h"
#include "caffe/solver/optimizer.h"
#include "caffe/solver/update_rules.h"

namespace anygpu::caffe {

// File names are ignored, because they may differ between machines.
void require_same_model(distributed::Communicator& comm, const SolverDefinition& solver,
                        const TrainingOptions& options);

// Equal definitions can still give different shapes if the data differ.
void require_same_shapes(distributed::Communicator& comm, const Net& net);

// Only the leader has read weights or a snapshot. This comes before the first pass.
void broadcast_state(distributed::Communicator& comm, Net& net, const Optimizer& optimizer,
                     Progress& progress);

// Returns the recurrent states of all replicas but the leader, in rank order.
std::vector<proto::BlobProto> gather_other_states(distributed::Communicator& comm, const Net& net);

// Sends each replica its recurrent states from the leader's snapshot. A replica without saved
// states starts from zeros.
void scatter_other_states(distributed::Communicator& comm, const Net& net,
                          const std::vector<proto::BlobProto>& states);

// A test, which only the leader runs, may change BatchNorm's statistics.
void broadcast_statistics(distributed::Communicator& comm, const Net& net);

// Detects a device that computes wrong results.
void require_same_weights(distributed::Communicator& comm, const Net& net);

// Combines the requests of all replicas.
TrainingRequest joint_request(distributed::Communicator& comm, TrainingRequest own);

}  // namespace anygpu::caffe
