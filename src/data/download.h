#pragma once

#include <filesystem>
#include <string>

#include "data/datasets.h"

namespace anygpu::data {

// The folder to fetch from: the publisher's, or NAME under ANYGPU_DATA_MIRROR.
std::string source_url(const Dataset& dataset);

// Fetches the files that `folder` lacks from `url`, with curl or wget. A file appears there
// unpacked, and only if its hash is right.
void download(const Dataset& dataset, const std::string& url, const std::filesystem::path& folder);

}  // namespace anygpu::data
