#pragma once

#include <functional>
#include <memory>
#include <string>

#include "data/pipeline/record_source.h"

namespace anygpu::caffe {

// Gives the records of the Data layer that names `source`. When empty, `source` is a database.
using SourceOpener = std::function<std::unique_ptr<data::RecordSource>(const std::string& source)>;

}  // namespace anygpu::caffe
