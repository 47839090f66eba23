#pragma once

#include "runtime/json.h"

namespace anygpu::doctor {

// Takes the home folder, the user's name and the host's name out of all texts in a report.
Json anonymized(Json report);

}  // namespace anygpu::doctor
