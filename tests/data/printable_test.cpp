#include "support/printable.h"

#include <gtest/gtest.h>

namespace anygpu {
namespace {

using namespace std::string_literals;

TEST(Printable, LettersOfAnyLanguageStay) {
  const std::string name = "C:\\new \"caf\u00e9\"\u00a0\u732b\U0001f600";
  EXPECT_EQ(printable(name), name);
}

TEST(Printable, ControlCharactersAreSpelledOut) {
  EXPECT_EQ(printable("a\033[2J\r\n\t\0\x7f"s), R"(a\x1b[2J\r\n\t\x00\x7f)");
  EXPECT_EQ(printable("\xc2\x9b\u2028"), R"(\xc2\x9b\xe2\x80\xa8)");
  EXPECT_EQ(printable_lines("a\r\nb"), "a\\r\nb");
}

TEST(Printable, BytesThatAreNotUtf8AreSpelledOut) {
  EXPECT_EQ(printable("caf\xe9s \x9b"), R"(caf\xe9s \x9b)");
  EXPECT_EQ(printable("\xe7\x8c"), R"(\xe7\x8c)");                  // cut short
  EXPECT_EQ(printable("\xc0\xaf"), R"(\xc0\xaf)");                  // longer than needed
  EXPECT_EQ(printable("\xed\xa0\x80"), R"(\xed\xa0\x80)");          // a surrogate
  EXPECT_EQ(printable("\xf4\x90\x80\x80"), R"(\xf4\x90\x80\x80)");  // beyond Unicode
}

TEST(Printable, OnlyAMessagesOwnLinesStartAtTheMargin) {
  EXPECT_EQ(printable_message("no top \"a\nb\".\nTry again."), "no top \"a\\nb\".\nTry again.");
  const std::string forged = printable_message("no top \"a\"\nerror: \"b\"");
  EXPECT_EQ(forged, "no top \"a\"\n  error: \"b\"");
  EXPECT_EQ(printable_message(forged), forged);
}

}  // namespace
}  // namespace anygpu
