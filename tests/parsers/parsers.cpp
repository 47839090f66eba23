#include "parsers.h"

#include <array>
#include <fstream>
#include <functional>

#include "caffe/io/databases.h"
#include "caffe/run/inspection.h"
#include "caffe/run/training.h"
#include "cli/flags/syntax.h"
#include "cli/flags/values.h"
#include "data/formats/archives.h"
#include "data/formats/dataset_files.h"
#include "data/formats/image_list.h"
#include "data/formats/images/decoders.h"
#include "data/formats/npy.h"
#include "data/formats/user_files.h"
#include "data/samples.h"
#include "runtime/memory_limits.h"
#include "support/error.h"
#include "support/text.h"
#include "support/warning.h"

namespace anygpu::testing {
namespace {

namespace fs = std::filesystem;
using Samples = std::vector<std::string>;
using namespace std::string_literals;

const fs::path& folder() {
  static const os::ScopedRemoval scratch(
      os::temporary_sibling(fs::temp_directory_path() / "anygpu-parsers"));
  [[maybe_unused]] static const bool is_made = fs::create_directory(scratch.path());
  return scratch.path();
}

fs::path file_of(const std::string& bytes, const char* name = "input") {
  std::ofstream(folder() / name, std::ios::binary) << bytes;
  return folder() / name;
}

// Runs all the readings.
bool any_succeeds(std::initializer_list<std::function<void()>> readings) {
  set_warning_handler([](std::string_view) {});
  bool found = false;
  for (const auto& read : readings) {
    try {
      read();
      found = true;
    } catch (const Error&) {
      continue;
    }
  }
  return found;
}

bool takes_npy(const std::string& bytes) {
  return any_succeeds({[&] { data::decode_npy(bytes); }});
}

Samples npy_samples() {
  const std::string header = "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 1, 2), }\n";
  return {data::encode_npy({{2, 3}, {1, 2, 3, 4, 5, 6}}),
          "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + "abcdefgh"};
}

bool takes_data_set(const std::string& bytes) {
  static const fs::path images = file_of(data::idx_file({2, 1, 2}, "abcd"), "images");
  static const fs::path labels = file_of(data::idx_file({2}, "ab"), "labels");
  const fs::path file = file_of(bytes);
  return any_succeeds({[&] { data::read_idx(file, labels); }, [&] { data::read_idx(images, file); },
                       [&] { data::read_cifar({file}); },
                       [&] { data::file_in_tar(data::read_decompressed(file), "b"); }});
}

Samples data_set_samples() {
  const std::string images = data::idx_file({2, 2, 2}, "abcdefgh");
  return {images, data::gzipped(images), data::idx_file({2}, "ab"), data::cifar_batch({3}),
          data::tar_archive({{"x/a", "A"}, {"x/b", "B"}})};
}

bool takes_image(const std::string& bytes) {
  const auto turn = [&] { data::apply_exif_orientation({1, 2, 3, {1, 2, 3, 4, 5, 6}, {}}, bytes); };
  const bool is_exif = any_succeeds({turn}) && bytes.starts_with("Exif");
  return any_succeeds({[&] { data::decode_image(bytes, data::Colors::grey); }}) || is_exif;
}

std::string bmp_file(uint32_t bits, const std::string& palette, const std::string& rows) {
  const auto start = static_cast<uint32_t>(54 + palette.size());
  std::string file = "BM";
  for (const uint32_t word : {0U, 0U, start, 40U, 2U, 1U, 1 | bits << 16, 0U, 0U, 0U, 0U, 0U, 0U}) {
    for (int shift = 0; shift < 32; shift += 8) file += static_cast<char>(word >> shift);
  }
  return file + palette + rows;
}

Samples image_samples() {
  return {"P2 # grey\n2 1 9 3 4",
          "P6 1 1 65535 abcdef",
          bmp_file(24, "", "abcdefgh"),
          bmp_file(1, "abcdefgh", "@..."),
          data::encode_png({3, 1, 2, {1, 2, 3, 4, 5, 6}, {}}),
          data::tiff_file(1, 2, "abcdef", {{262, 2}, {274, 6}, {277, 3}}),
          data::tiff_file(2, 2,
                          "\xfd"
                          "a",
                          {{259, 32773}}),
          data::transparent_webp_file(data::exif_with_orientation(6)),
          "Exif\0\0MM\0*\0\0\0\x08\0\1\1\x12\0\3\0\0\0\1\0\6\0\0"s};
}

bool takes_lmdb(const std::string& bytes) {
  file_of(bytes, "data.mdb");
  return any_succeeds({[] { caffe::compute_mean(folder()); }});
}

Samples lmdb_samples() {
  Samples samples;
  for (const auto& [count, side] : {std::pair(5, 30), std::pair(1, 70)}) {
    const os::ScopedRemoval database(folder() / "database");
    const data::Record record = {1, side, side, std::string(side * side, 'x'), {}, 1};
    caffe::write_database(std::vector(count, record), database.path(), 2);
    samples.push_back(os::read_file(database.path() / "data.mdb"));
  }
  const auto datum = [](int label) {
    return caffe::datum_of({1, 1, 160, std::string(160, 'x'), {}, label});
  };
  samples.push_back(data::lmdb_1_0_file(256, {{"a", datum(0)}, {"bb", datum(1)}}));
  return samples;
}

bool takes_list(const std::string& bytes) {
  return any_succeeds({[&] { data::read_image_list(file_of(bytes), "root/"); }});
}

Samples list_samples() {
  return {
      "\xef\xbb\xbf"
      "a b.png 1\r\nc\\d.png\t-2\n",
      "\xff\xfex\0\x3d\xd8\0\xde \0001\0"s};
}

bool takes_prototxt(const std::string& bytes) {
  const caffe::Model model = {file_of(bytes), {}, 0, {}};
  return any_succeeds({[&] { caffe::inspect(model, caffe::Phase::train, {}); },
                       [&] { caffe::Solver::from_file(model.path); }});
}

Samples prototxt_samples() {
  Samples samples = {
      R"(net_param { name: "n" } base_lr: 0.1 lr_policy: "step" stepsize: 2 test_iter: 1
         test_interval: 1 snapshot_prefix: "a\b" type: "Adam")",
      R"(input: "x" input_dim: [1, 2, 4, 4]
         layers { bottom: "x" top: "y" layer { name: "c" type: "conv" num_output: 1 kernelsize: 2 } })",
      R"(input: "x" input_dim: [1, 2, 4, 4]
         layers { bottom: "x" top: "y" type: INNER_PRODUCT blobs_lr: 1
                  inner_product_param { num_output: 2 } })"};
  for (const char* layer :
       {"'Convolution' convolution_param { num_output: 2 kernel_size: 2 pad: 1 stride: 1 }",
        "'Convolution' convolution_param { num_output: 2 kernel_size: 2 dilation: 1 group: 2 }",
        "'Deconvolution' convolution_param { num_output: 2 kernel_h: 2 kernel_w: 1 stride: 2 }",
        "'Pooling' pooling_param { pool: AVE kernel_size: 3 stride: 2 pad: 1 }",
        "'Reshape' reshape_param { shape { dim: [0, -1] } axis: 0 num_axes: -1 }",
        "'Slice' top: 'z' slice_param { axis: 2 slice_point: 1 }",
        "'Crop' bottom: 'x' crop_param { axis: 2 offset: 0 }",
        "'Scale' scale_param { axis: 1 num_axes: 1 bias_term: true }",
        "'LRN' lrn_param { local_size: 3 }", "'SPP' spp_param { pyramid_height: 2 }",
        "'Tile' tile_param { axis: 1 tiles: 2 }", "'ArgMax' argmax_param { top_k: 2 axis: 1 }",
        "'Permute' permute_param { order: [0, 2, 1] }"}) {
    samples.push_back(fmt::format(
        "input: 'x' input_shape {{ dim: [2, 2, 4, 4] }} layer {{ bottom: 'x' top: 'y' type: {} }}",
        layer));
  }
  return samples;
}

bool takes_flags(const std::string& bytes) {
  using cli::FlagKind;
  static const cli::Grammar grammar = {
      {{"help", FlagKind::boolean}},
      {{"train", {{"solver", FlagKind::single}, {"input", FlagKind::list}}}},
      {{"v", FlagKind::single}, {"quiet", FlagKind::boolean}}};
  return any_succeeds({[&] { cli::read_call(split(bytes, ' '), grammar); },
                       [&] { parse_size("f", std::string(bytes)); },
                       [&] { cli::parse_shapes({bytes}); }, [&] { cli::parse_real("f", bytes); },
                       [&] { cli::parse_number("f", bytes, 1); },
                       [&] { parse_precision("f", bytes); }});
}

Samples flag_samples() {
  return {"-v 2 train --solver=a -noquiet --input b c -- -d", "1.5GiB", "x=1,2x3", "bf16"};
}

constexpr std::array<Parser, 7> kParsers = {{
    {"npy", takes_npy, npy_samples},
    {"data_sets", takes_data_set, data_set_samples},
    {"images", takes_image, image_samples},
    {"lmdb", takes_lmdb, lmdb_samples},
    {"lists", takes_list, list_samples},
    {"prototxt", takes_prototxt, prototxt_samples},
    {"flags", takes_flags, flag_samples},
}};

}  // namespace

std::span<const Parser> parsers() {
  return kParsers;
}

}  // namespace anygpu::testing
