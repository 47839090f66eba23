#pragma once

#include "graph/precision.h"

namespace ag {

// An empty name gives the default precision.
anygpu::Precision precision_named(std::string_view name);

}  // namespace ag
