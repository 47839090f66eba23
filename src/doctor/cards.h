#pragma once

#include "doctor/report.h"

namespace anygpu::doctor {

// Matches the machine's cards with the report's tested devices, and finds out why one has none.
std::vector<CardReport> examine_cards(const Report& report);

}  // namespace anygpu::doctor
