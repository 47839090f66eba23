#include "os/library.h"
#include "os/outputs.h"
#include "scratch.h"
#include "support/error.h"

namespace anygpu::testing {
namespace {

namespace fs = std::filesystem;
using Files = InScratchFolder;

std::vector<std::string> names_in(const fs::path& folder) {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder)) {
    names.push_back(entry.path().filename().string());
  }
  return names;
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST_F(Files, KeepEveryByteAndEveryCharacterOfTheName) {
  const std::string bytes("\r\n\n\0\x1a\xff", 6);
  os::write_file_atomically(folder() / kWorldlyName, bytes);
  EXPECT_EQ(os::read_file(folder() / kWorldlyName), bytes);
  EXPECT_EQ(names_in(folder()), std::vector<std::string>{kWorldlyName});
}

TEST_F(Files, ReplaceWhatWasThere) {
  os::write_file_atomically(folder() / "snapshot", "the older one");
  os::write_file_atomically(folder() / "snapshot", "newer");
  EXPECT_EQ(os::read_file(folder() / "snapshot"), "newer");
}

#ifndef _WIN32

TEST_F(Files, KeepTheirPermissions) {
  const fs::path path = folder() / "weights";
  os::write_file_atomically(path, "old");
  for (const auto mode : {fs::perms{0600}, fs::perms{0664}, fs::perms{0751}}) {
    fs::permissions(path, mode);
    os::write_file_atomically(path, "new");
    EXPECT_EQ(fs::status(path).permissions(), mode);
  }
}

TEST_F(Files, AreWrittenThroughLinks) {
  fs::create_directory(folder() / "store");
  fs::create_symlink("store/next", folder() / "latest");
  fs::create_symlink("target", folder() / "store/next");
  for (const char* content : {"the target is absent", "it is there"}) {
    os::write_file_atomically(folder() / "latest", content);
    EXPECT_EQ(os::read_file(folder() / "store/target"), content);
  }
  EXPECT_TRUE(fs::is_symlink(folder() / "latest"));

  fs::create_symlink("loop", folder() / "loop");
  EXPECT_THROW(os::write_file_atomically(folder() / "loop", "text"), Error);
}

#endif

TEST_F(Files, ThatWillBeWrittenCannotBeRead) {
  os::write_file_atomically(folder() / "output", "old");
  os::write_file_atomically(folder() / "other", "old");
  os::declare_output(folder() / "output");
  EXPECT_THROW(os::read_file(folder() / "." / "output"), UsageError);
  EXPECT_EQ(os::read_file(folder() / "other"), "old");
}

TEST_F(Files, LeaveNoDraftAfterAFailure) {
  fs::create_directories(folder() / "taken" / "by a folder");
  EXPECT_THROW(os::write_file_atomically(folder() / "taken", "text"), Error);
  EXPECT_EQ(names_in(folder()), std::vector<std::string>{"taken"});
}

TEST_F(Files, AreNamedInErrors) {
  const fs::path missing = folder() / "missing";
  EXPECT_EQ(error_of([&] { os::read_file(missing); }),
            fmt::format("cannot read \"{}\": No such file or directory", missing.string()));
}

TEST_F(Files, ThatAreNoLibrariesAreEachReported) {
  const std::string damaged = (folder() / "damaged.dll").string();
  os::write_file_atomically(damaged, "no library");
  const std::string error = error_of([&] { os::Library({"no-such-library", damaged}); });
  EXPECT_NE(error.find("no-such-library"), std::string::npos) << error;
  EXPECT_NE(error.find(damaged), std::string::npos) << error;
}

TEST(Library, IsTheFirstThatLoads) {
  const os::Library library({"no-such-library", "msvcrt.dll", "libSystem.dylib", "libc.so.6"});
  EXPECT_EQ(reinterpret_cast<int (*)(int)>(library.symbol("abs"))(-3), 3);
  EXPECT_THROW(library.symbol("no_such_function"), Error);
}

}  // namespace
}  // namespace anygpu::testing
