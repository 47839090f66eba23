#include "os/append_only_file.h"

#include <cerrno>

#include "support/error.h"
#include "support/warning.h"

namespace anygpu::os {

AppendOnlyFile::AppendOnlyFile(std::filesystem::path path)
    : path_(std::move(path)), stream_(path_, std::ios::binary) {
  if (!stream_) {
    fail("cannot write \"{}\": {}", path_.string(), std::generic_category().message(errno));
  }
}

void AppendOnlyFile::append(std::string_view bytes) {
  if (!stream_ || stream_.write(bytes.data(), std::ssize(bytes)).flush()) return;
  warn(fmt::format("cannot write \"{}\", so it ends here: {}", path_.string(),
                   std::generic_category().message(errno)));
}

}  // namespace anygpu::os
