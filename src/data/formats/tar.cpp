#include "data/formats/tar.h"

#include <algorithm>
#include <memory>
#include <new>

#include <archive.h>
#include <archive_entry.h>

#include "support/error.h"

namespace anygpu::data {

std::string file_in_tar(std::string_view tar, std::string_view name) {
  const std::unique_ptr<archive, decltype(&archive_read_free)> reader(archive_read_new(),
                                                                      archive_read_free);
  if (!reader) throw std::bad_alloc();
  archive_read_support_format_tar(reader.get());
  if (archive_read_open_memory(reader.get(), tar.data(), tar.size()) != ARCHIVE_OK) {
    fail("this is not a tar archive");
  }
  archive_entry* entry = nullptr;
  for (int status = 0; (status = archive_read_next_header(reader.get(), &entry)) != ARCHIVE_EOF;) {
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
      fail("the tar archive is damaged or cut short");
    const char* path = archive_entry_pathname(entry);
    if (path == nullptr || archive_entry_filetype(entry) != AE_IFREG) continue;
    if (!fmt::format("/{}", path).ends_with(fmt::format("/{}", name))) continue;
    // A damaged header can claim any size.
    const int64_t size = archive_entry_size(entry);
    std::string content(std::min<size_t>(size, tar.size()), '\0');
    if (archive_read_data(reader.get(), content.data(), content.size()) == size) return content;
    fail("the tar archive is cut short");
  }
  fail("the tar archive has no file \"{}\"", name);
}

}  // namespace anygpu::data
