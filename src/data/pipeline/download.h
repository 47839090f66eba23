#pragma once

#include <filesystem>
#include <string>

#include "data/pipeline/datasets.h"

namespace anygpu::data {

// The folder to fetch from: the publisher's, or NAME under ANYGPU_DATA_MIRROR.
std::string source_url(const Dataset& dataset);

// Fetches the files that `folder` lacks from `url`. Each is stored decompressed, and only if its
// SHA-1 hash is right.
void download(const Dataset& dataset, const std::string& url, const std::filesystem::path& folder);

}  // namespace anygpu::data
