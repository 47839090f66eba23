#include "support/encoding.h"

#include <rapidjson/encodedstream.h>
#include <rapidjson/memorystream.h>

#include "support/error.h"

namespace anygpu {
namespace {

// A RapidJSON output stream that turns "\r\n" and "\r" into "\n".
struct LineWriter {
  using Ch = char;

  void Put(char byte) {  // NOLINT(readability-identifier-naming)
    if (byte != '\n' || previous != '\r') text += byte == '\r' ? '\n' : byte;
    previous = byte;
  }

  std::string text;
  char previous = 0;
};

}  // namespace

std::string decode_text(std::string bytes) {
  using namespace rapidjson;
  const size_t size = bytes.size();
  bytes.append(4, ' ');  // The stream reads ahead by up to four bytes.
  MemoryStream memory(bytes.data(), bytes.size());
  // UTF-16 whose byte order cannot be told is big-endian, as the Unicode standard says.
  AutoUTFInputStream<unsigned, MemoryStream> input(memory, kUTF16BE);
  LineWriter output;
  while (input.Tell() <= size) {
    if (input.GetType() == kUTF8) {
      output.Put(static_cast<char>(input.Take()));
    } else if (!Transcoder<AutoUTF<unsigned>, UTF8<>>::Transcode(input, output)) {
      fail("the text is not valid Unicode; save it as UTF-8");
    }
  }
  return std::move(output.text);
}

}  // namespace anygpu
