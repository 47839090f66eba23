// What the replicas of a training run settle on the host. Every member of the team makes each call.
#pragma once

#include "caffe/schema/blobs.pb.h"
#include "caffe/solver/definition.h"
#include "caffe/solver/learning_rate.h"
#include "caffe/solver/optimizer.h"
#include "caffe/training.h"

namespace anygpu::caffe {

// Files may lie elsewhere on each machine, so their names do not count.
void require_same_model(distributed::Communicator& team, const SolverDefinition& solver,
                        const TrainingOptions& options);

// Equal definitions still give other shapes for other data.
void require_same_shapes(distributed::Communicator& team, const Net& net);

// Only the leader has read weights or a snapshot. This comes before the first pass.
void start_like_leader(distributed::Communicator& team, Net& net, const Optimizer& optimizer,
                       Progress& progress);

// What the recurrent layers carry in each replica but the leader, for one replica after another.
std::vector<proto::BlobProto> gather_other_states(distributed::Communicator& team, const Net& net);

// Gives each replica its part of what the leader has read. One that has none starts from zeros.
void hand_out_other_states(distributed::Communicator& team, const Net& net,
                           const std::vector<proto::BlobProto>& states);

// A test, which only the leader runs, may change BatchNorm's statistics.
void copy_statistics_from_leader(distributed::Communicator& team, const Net& net);

// A card that computes wrongly shows here.
void require_same_weights(distributed::Communicator& team, const Net& net);

// What any member asks for.
TrainingRequest joint_request(distributed::Communicator& team, TrainingRequest own);

}  // namespace anygpu::caffe
