// Building nets only to learn their shapes.
#pragma once

#include <string>

#include "caffe/io/net_definition.h"
#include "caffe/net/net.h"

namespace anygpu::caffe {

// Needs no device, and fills no weights. The net cannot be run.
Net build_dry_net(const NetDefinition& definition);

// An Input layer with one top.
LayerDefinition input_definition(const std::string& blob, const Shape& shape, std::string location);

}  // namespace anygpu::caffe
