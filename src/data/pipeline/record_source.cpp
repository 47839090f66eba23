#include "data/pipeline/record_source.h"

#include "support/error.h"

namespace anygpu::data {

MemorySource::MemorySource(std::shared_ptr<const std::vector<Record>> records)
    : records_(std::move(records)) {
  if (records_->empty()) fail("the data set has no records");
}

const Record& MemorySource::next() {
  const Record& record = (*records_)[position_];
  skip(1 + gap_);
  return record;
}

}  // namespace anygpu::data
