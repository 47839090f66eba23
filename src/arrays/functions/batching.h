#pragma once

#include "anygpu/transforms.h"

namespace ag {

struct Vectorized {
  Arrays results;
  std::vector<bool> is_batched;
};

// Like vmap(), but a result that does not depend on the batches gets no new axis.
Vectorized vectorize(const Function& function, const Arrays& batches);

// Like vmap(): applies `function` to each slice of the batches, and stacks the results along a
// new first axis. If a primitive does not simply take a batch axis, all of it runs in a loop.
Arrays for_each_row(const Function& function, const Arrays& batches);

}  // namespace ag
