#include "bindings.h"
#include "support/encoding.h"

namespace ag::python {

void bind_text(nb::module_ module) {
  module.def(
      "decode",
      [](const nb::bytes& data) {
        const std::string text = anygpu::decode_text({data.c_str(), data.size()});
        return nb::str(
            nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "surrogateescape"));
      },
      "data"_a,
      "Decodes a UTF-8 or UTF-16 text file, drops its byte-order mark and normalises its line "
      "ends.");
}

}  // namespace ag::python
