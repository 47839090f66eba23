// Every command and flag is declared here. CLI11 is slow to compile, so only this folder uses it.
#include "cli/flags/command_line.h"

#include <algorithm>
#include <limits>
#include <memory>

#include <CLI/CLI.hpp>

#include "cli/commands/commands.h"
#include "cli/flags/glog_flags.h"
#include "cli/flags/syntax.h"
#include "cli/flags/values.h"
#include "cli/output/console.h"
#include "data/pipeline/datasets.h"
#include "os/outputs.h"
#include "runtime/memory_limits.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu::cli {
namespace {

// A subcommand and the arguments that its flags fill in.
template <typename Arguments>
struct Command {
  CLI::App& parser;
  Arguments& arguments;
};

template <typename Arguments>
Command<Arguments> add_command(CLI::App& app, const char* name, const char* summary,
                               void (*run)(const Arguments&)) {
  const auto arguments = std::make_shared<Arguments>();
  CLI::App* parser = app.add_subcommand(name, summary);
  parser->callback([arguments, run] { run(*arguments); });
  return {*parser, *arguments};
}

CLI::Option* add_text(CLI::App& parser, const char* name, std::string& value, const char* kind,
                      const std::string& help) {
  return parser.add_option(name, value, help)->type_name(kind);
}

// A flag whose text `store` converts.
CLI::Option* add_value(CLI::App& parser, const char* name, const char* kind, const char* help,
                       const std::function<void(const std::string&)>& store) {
  return parser.add_option_function<std::string>(name, store, help)->type_name(kind);
}

CLI::Option* add_path(CLI::App& parser, const char* name, std::filesystem::path& path,
                      const char* help) {
  return add_value(parser, name, "FILE", help, [&path](const std::string& text) { path = text; });
}

// Words that are separated by commas.
template <typename Item>
CLI::Option* add_items(CLI::App& parser, const char* name, std::vector<Item>& items,
                       const char* kind, const char* help) {
  return add_value(parser, name, kind, help, [&items](const std::string& text) {
    for (const std::string& word : split(text, ',')) items.emplace_back(word);
  });
}

// A file that the command writes, and so must not read.
CLI::Option* add_output(CLI::App& parser, const char* name, std::string& value, const char* help) {
  return add_value(parser, name, "FILE", help, [&value](const std::string& path) {
    value = path;
    os::declare_output(path);
  });
}

void add_choice(CLI::App& parser, const char* name, std::string& value,
                const std::vector<std::string>& choices, const char* help) {
  std::vector<std::string> shown = choices;
  std::ranges::replace(shown, value, value + " (default)");
  add_text(parser, name, value, "WORD", fmt::format("{}: {}", help, join(shown, ", ")))
      ->check(CLI::IsMember(choices).description(""));
}

// `Number` is an int, or an optional one.
template <typename Number>
CLI::Option* add_number(CLI::App& parser, const char* name, Number& value, int min_value,
                        const char* help) {
  return add_value(parser, name, "N", help, [name, min_value, &value](const std::string& text) {
    value = parse_number(name, text, min_value);
  });
}

CLI::Option* add_list(CLI::App& parser, const char* name, std::vector<std::string>& values,
                      const char* kind, const char* help) {
  return parser.add_option(name, values, help)->type_name(kind)->take_all();
}

void add_device_flags(CLI::App& parser, DeviceFlags& flags) {
  add_text(parser, "--device", flags.name, "NAME",
           "auto, cpu, gpu, gpu:N, openclP:D, vulkanN, cudaN or part of a name");
  add_text(parser, "--gpu", flags.gpus, "N", "The same as --device gpu:N");
}

void add_precision_flag(CLI::App& parser, Precision& precision) {
  const auto store = [&precision](const std::string& text) {
    precision = parse_precision("--precision", text);
  };
  add_value(parser, "--precision", "WORD", "fp32 (default), tf32, fp16 or bf16", store)
      ->envname("ANYGPU_PRECISION");
}

// `Options` is a model, or the options of training.
template <typename Options>
void add_state_flags(CLI::App& parser, Options& flags) {
  add_number(parser, "--level", flags.level, std::numeric_limits<int>::min(), "The net's level");
  add_items(parser, "--stage", flags.stages, "NAMES", "The net's stages, separated by commas");
}

template <typename Options>
void add_net_flags(CLI::App& parser, Options& flags) {
  add_items(parser, "--weights", flags.weights, "FILES", ".caffemodel files, separated by commas");
  add_state_flags(parser, flags);
  add_precision_flag(parser, flags.precision);
  const auto limit = [&flags](const std::string& text) {
    flags.memory_limit = parse_size("--memory-limit", text);
  };
  add_value(parser, "--memory-limit", "SIZE", "For tensors, as in 3G or 768MiB", limit);
}

void add_json_flag(CLI::App& parser, bool& json) {
  parser.add_flag("--json", json, "Print the result as JSON on standard output");
}

void add_model_flags(CLI::App& parser, ModelArguments& arguments) {
  add_path(parser, "--model", arguments.model.path, "The net's .prototxt")->required();
  add_number(parser, "--iterations", arguments.iterations, 1, "How many batches to run")
      ->default_str(std::to_string(arguments.iterations));
  add_net_flags(parser, arguments.model);
  add_device_flags(parser, arguments.device);
  add_json_flag(parser, arguments.json);
}

// Caffe takes any of its flags with any command, and people's scripts rely on that.
void tolerate_other_caffe_flags(CLI::App& parser) {
  for (const std::string flag :
       {"--solver", "--model", "--phase", "--level", "--stage", "--snapshot", "--weights",
        "--iterations", "--sigint_effect", "--sighup_effect"}) {
    if (parser.get_option_no_throw(flag) != nullptr) continue;
    const auto warn = [flag, command = parser.get_name()](const std::string& /*value*/) {
      warn_once_started(fmt::format("{} has no effect on {}", flag, command));
    };
    parser.add_option_function<std::string>(flag, warn)->group("");
  }
}

void add_train(CLI::App& app) {
  auto [parser, arguments] = add_command(app, "train", "Train or fine-tune a model", run_train);
  add_text(parser, "--solver", arguments.solver, "FILE", "The solver's .prototxt")->required();
  add_path(parser, "--snapshot", arguments.options.snapshot, "A .solverstate to resume from");
  parser.add_flag("--resume", arguments.options.resumes,
                  "Resume from the last run's newest snapshot, if any");
  add_net_flags(parser, arguments.options);
  add_device_flags(parser, arguments.device);
  add_text(parser, "--logdir", arguments.logdir, "DIR", "Write curves for TensorBoard there");
  add_output(parser, "--trace", arguments.trace,
             "With several devices: write their last exchanges for Perfetto");
  parser.get_option("--gpu")->description("GPUs' numbers, separated by commas, or all");
  const std::vector<std::string> effects = {"stop", "snapshot", "none"};
  add_choice(parser, "--sigint_effect", arguments.sigint_effect, effects, "What Ctrl-C does");
  add_choice(parser, "--sighup_effect", arguments.sighup_effect, effects, "What SIGHUP does");
  tolerate_other_caffe_flags(parser);
}

void add_test(CLI::App& app) {
  auto [parser, arguments] = add_command(app, "test", "Score a trained model", run_test);
  add_model_flags(parser, arguments);
  parser.get_option("--weights")->required();
  tolerate_other_caffe_flags(parser);
}

void add_time(CLI::App& app) {
  auto [parser, arguments] = add_command(app, "time", "Measure a model's step", run_time);
  add_model_flags(parser, arguments);
  add_choice(parser, "--phase", arguments.phase, {"TRAIN", "TEST"}, "The net's phase");
  parser.add_flag("--kernels", arguments.kernels, "Also time each kernel launch alone");
  add_output(parser, "--trace", arguments.trace, "Write the launches' times for Perfetto");
  tolerate_other_caffe_flags(parser);
}

void add_tune(CLI::App& app) {
  auto [parser, arguments] =
      add_command(app, "tune", "Find and keep the fastest kernels for a model", run_tune);
  add_path(parser, "--model", arguments.model.path, "The net's .prototxt")->required();
  add_choice(parser, "--phase", arguments.phase, {"TRAIN", "TEST"}, "The net's phase");
  add_net_flags(parser, arguments.model);
  add_device_flags(parser, arguments.device);
}

// Accepts and ignores these flags, so that a script can give every command the same device.
void tolerate_device_flags(CLI::App& parser) {
  for (const char* flag : {"--device", "--gpu"}) {
    parser.add_option_function<std::string>(flag, [](const std::string& /*value*/) {})->group("");
  }
}

void add_inspect(CLI::App& app) {
  auto [parser, arguments] =
      add_command(app, "inspect", "List a model's layers, shapes and sizes", run_inspect);
  add_path(parser, "--model", arguments.model.path, "The net's .prototxt")->required();
  add_choice(parser, "--phase", arguments.phase, {"TRAIN", "TEST"}, "The net's phase");
  add_state_flags(parser, arguments.model);
  add_list(parser, "--shape", arguments.shapes, "BLOB=N,C,H,W", "The shape of an input or data");
  add_json_flag(parser, arguments.json);
  tolerate_device_flags(parser);
  tolerate_other_caffe_flags(parser);
}

void add_predict(CLI::App& app) {
  auto [parser, arguments] =
      add_command(app, "predict", "Run a trained model on arrays or images", run_predict);
  add_path(parser, "--model", arguments.model.path, "The net's .prototxt")->required();
  add_list(parser, "--input", arguments.inputs, "[BLOB=]FILE", ".npy arrays or images");
  add_text(parser, "--output", arguments.output, "DIR", "Write each blob there as BLOB.npy");
  add_text(parser, "--blobs", arguments.blobs, "NAMES", "Read these in place of the outputs");
  add_text(parser, "--labels", arguments.labels, "FILE", "The classes' names, one on each line");
  add_number(parser, "--top", arguments.top, 1, "How many classes to print; 5 by default");
  add_text(parser, "--resize", arguments.resize, "HxW", "Resize images, then keep the centre");
  parser.add_flag("--rgb", arguments.rgb, "Give images as RGB, and not as BGR");
  add_text(parser, "--mean", arguments.mean, "MEAN",
           "Subtract a mean file, or values: 104,117,123");
  add_text(parser, "--scale", arguments.scale, "X", "Then multiply by this");
  add_list(parser, "--shape", arguments.shapes, "BLOB=N,C,H,W", "Another shape for an input");
  add_number(parser, "--batch", arguments.batch, 1, "How many examples go in one pass");
  add_net_flags(parser, arguments.model);
  add_device_flags(parser, arguments.device);
  add_json_flag(parser, arguments.json);
}

void add_classification(CLI::App& app) {
  auto [parser, arguments] =
      add_command(app, "classification", "Name what one image shows", run_classification);
  add_path(parser, "model", arguments.model.path, "The net's .prototxt")->required();
  add_items(parser, "weights", arguments.model.weights, "FILE", "Its .caffemodel")->required();
  add_text(parser, "mean", arguments.mean, "FILE", "The mean .binaryproto")->required();
  add_text(parser, "labels", arguments.labels, "FILE", "The classes' names")->required();
  add_text(parser, "image", arguments.image, "FILE", "The image")->required();
  add_device_flags(parser, arguments.device);
}

void add_upgrades(CLI::App& app) {
  const auto add = [&](const char* name, const char* summary, auto run) {
    auto [parser, arguments] = add_command(app, name, summary, run);
    add_text(parser, "input", arguments.input, "FILE", "The old file")->required();
    add_output(parser, "output", arguments.output, "The file to write")->required();
  };
  add("upgrade_net_proto_text", "Rewrite an old net in today's form", run_upgrade_net_text);
  add("upgrade_net_proto_binary", "Rewrite old weights in today's form", run_upgrade_net_binary);
  add("upgrade_solver_proto_text", "Rewrite an old solver in today's form",
      run_upgrade_solver_text);
}

void add_device_query(CLI::App& app) {
  auto [parser, arguments] =
      add_command(app, "device_query", "Describe every device, or one", run_device_query);
  add_device_flags(parser, arguments.device);
  add_json_flag(parser, arguments.json);
  tolerate_other_caffe_flags(parser);
}

void add_doctor(CLI::App& app) {
  auto [parser, arguments] =
      add_command(app, "doctor", "Check the cards and drivers, and say what to fix", run_doctor);
  add_json_flag(parser, arguments.json);
  CLI::Option* full = parser.add_flag(
      "--full", arguments.full, "Test and time every GPU for some minutes, and write a report");
  add_text(parser, "--device", arguments.device, "NAME", "With --full: only this device")
      ->needs(full);
  add_output(parser, "--output", arguments.output, "With --full: in place of anygpu-report.json")
      ->needs(full);
}

void add_backend(CLI::App& parser, const char* name, std::string& backend) {
  add_choice(parser, name, backend, {"lmdb", "leveldb"}, "The kind of database");
}

void add_idx_arguments(CLI::App& parser, ConvertMnistArguments& arguments) {
  add_text(parser, "images", arguments.images, "FILE", "IDX images, plain or gzipped")->required();
  add_text(parser, "labels", arguments.labels, "FILE", "IDX labels, plain or gzipped")->required();
  add_text(parser, "database", arguments.database, "DIR", "The new database")->required();
  add_backend(parser, "--backend", arguments.backend);
}

void add_convert_mnist(CLI::App& app) {
  auto [parser, arguments] =
      add_command(app, "convert_mnist_data", "Make a database from IDX files", run_convert_mnist);
  add_idx_arguments(parser, arguments);
}

void add_convert_siamese(CLI::App& app) {
  auto [parser, arguments] =
      add_command(app, "convert_mnist_siamese_data", "Make a database of pairs from IDX files",
                  run_convert_siamese);
  arguments.backend = "leveldb";
  add_idx_arguments(parser, arguments);
}

void add_convert_imageset(CLI::App& app) {
  auto [parser, arguments] =
      add_command(app, "convert_imageset", "Make a database from images", run_convert_imageset);
  add_text(parser, "root", arguments.root, "DIR", "Goes in front of each name")->required();
  add_text(parser, "list", arguments.list, "FILE", "Lines of a name and a label")->required();
  add_text(parser, "database", arguments.database, "DIR", "The new database")->required();
  add_backend(parser, "--backend", arguments.backend);
  caffe::ImagesetOptions& options = arguments.options;
  add_number(parser, "--resize_height", options.height, 0, "The height to resize to");
  add_number(parser, "--resize_width", options.width, 0, "The width to resize to");
  parser.add_flag("--gray,!--nogray", options.is_grey, "Store one channel");
  parser.add_flag("--shuffle,!--noshuffle", arguments.shuffle, "Store them in a random order");
  parser.add_flag("--check_size,!--nocheck_size", options.checks_size,
                  "Fail if their sizes differ");
  parser.add_flag("--encoded,!--noencoded", options.is_encoded, "Store them compressed");
  add_text(parser, "--encode_type", options.encoding, "WORD", "Store them as png or jpg");
}

void add_convert_cifar(CLI::App& app) {
  auto [parser, arguments] =
      add_command(app, "convert_cifar_data", "Make two databases from CIFAR-10", run_convert_cifar);
  add_text(parser, "input", arguments.input_folder, "DIR", "Holds the six .bin files")->required();
  add_text(parser, "output", arguments.output_folder, "DIR", "Gets the databases")->required();
  add_backend(parser, "backend", arguments.backend);
}

void add_compute_image_mean(CLI::App& app) {
  auto [parser, arguments] =
      add_command(app, "compute_image_mean", "Average a database's images", run_compute_image_mean);
  add_text(parser, "database", arguments.database, "DIR", "The database to read")->required();
  add_output(parser, "output", arguments.output, "The .binaryproto file to write");
  add_backend(parser, "--backend", arguments.backend);
}

void add_extract_features(CLI::App& app) {
  auto [parser, arguments] =
      add_command(app, "extract_features", "Save a net's blobs in databases", run_extract_features);
  add_items(parser, "weights", arguments.model.weights, "FILE", "The .caffemodel")->required();
  add_path(parser, "model", arguments.model.path, "A net with a data layer")->required();
  add_text(parser, "blobs", arguments.blobs, "NAMES", "Separated by commas")->required();
  add_text(parser, "databases", arguments.databases, "DIRS", "A new one for each")->required();
  add_number(parser, "batches", arguments.iterations, 1, "How many to run")->required();
  add_backend(parser, "backend", arguments.backend);
  parser.get_option("backend")->required();
  add_choice(parser, "mode", arguments.mode, {"CPU", "GPU"}, "Where to run");
  add_text(parser, "number", arguments.gpu, "N", "Of the GPU");
  add_device_flags(parser, arguments.device);
}

void add_demo(CLI::App& app) {
  auto [parser, arguments] = add_command(app, "demo", "Train a built-in model", run_demo);
  std::vector<std::string> names;
  for (const data::Dataset& dataset : data::known_datasets()) names.push_back(dataset.name);
  add_choice(parser, "dataset", arguments.dataset, names, "The data set");
  add_text(parser, "--data", arguments.folder, "DIR", "A folder that holds the data set's files");
  add_number(parser, "--iterations", arguments.iterations, 1, "How many batches to train on");
  add_precision_flag(parser, arguments.precision);
  add_device_flags(parser, arguments.device);
}

void add_commands(CLI::App& app) {
  // As with Caffe, the last of a repeated flag counts.
  app.option_defaults()->take_last();
  app.get_formatter()->column_width(32);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.get_formatter()->label("REQUIRED", "(required)");
  app.group("Commands");
  app.require_subcommand(0, 1);
  app.set_version_flag("--version", "anygpu " ANYGPU_VERSION, "Print the version");
  app.footer(
      "The Python package adds \"run SCRIPT.py\".\n"
      "Flags take one dash or two, and \"=\" or a space before their value.");
  for (const auto add :
       {add_train, add_test, add_time, add_predict, add_inspect, add_tune, add_device_query,
        add_doctor, add_demo, add_convert_mnist, add_convert_siamese, add_convert_cifar,
        add_convert_imageset, add_compute_image_mean, add_upgrades, add_extract_features,
        add_classification}) {
    add(app);
  }
}

FlagKind kind_of(const CLI::Option& option) {
  if (option.get_items_expected_max() == 0) return FlagKind::boolean;
  return option.get_items_expected_max() == 1 ? FlagKind::single : FlagKind::list;
}

FlagTable flags_of(const CLI::App& parser) {
  FlagTable flags;
  for (const CLI::Option* option : parser.get_options()) {
    for (const std::string& name : option->get_lnames()) {
      flags[name] = kind_of(*option);
    }
  }
  return flags;
}

Grammar grammar_of(const CLI::App& app) {
  Grammar grammar{.general = flags_of(app), .commands = {}, .settings = glog_flags()};
  for (const CLI::App* parser : app.get_subcommands({})) {
    grammar.commands[parser->get_name()] = flags_of(*parser);
  }
  return grammar;
}

// The command that a link stands for. Caffe's build adds ".bin" to its tools' names.
std::optional<std::string> tool_named(const std::string& program, const Grammar& grammar) {
  const std::string name = program.substr(0, program.find('.'));
  const bool is_tool = name == "classification" || name.find('_') != std::string::npos;
  return is_tool && grammar.commands.contains(name) ? std::optional(name) : std::nullopt;
}

}  // namespace

void run_command_line(const std::string& program, std::vector<std::string> words) {
  CLI::App app("Trains neural networks on any GPU, through OpenCL or Vulkan.", "anygpu");
  app.allow_windows_style_options(false);  // there too, a path may begin with a slash
  add_commands(app);
  const Grammar grammar = grammar_of(app);
  const std::string name = program.substr(program.find_last_of("/\\") + 1);
  if (const auto tool = tool_named(name, grammar)) words.insert(words.begin(), *tool);
  if (words.empty()) throw UsageError("name a command.\n\n" + app.help());
  if (words[0] == "run") {
    throw UsageError(
        "run needs anygpu's Python package, whose own command anygpu has it. See docs/arrays.md");
  }

  const ExpandedWords expanded = with_flag_files(words);
  const Call call = read_call(expanded.words, grammar);
  // The flag files were read before the outputs were known, so they are checked after parsing.
  app.parse_complete_callback([&] { std::ranges::for_each(expanded.files, os::check_input); });
  configure_log(log_options(name, call.settings));
  try {
    app.parse(std::vector<std::string>(call.words.rbegin(), call.words.rend()));
    if (call.command.empty()) reject_call("", "name a command");
  } catch (const CLI::CallForHelp&) {
    print_result(app.help());
  } catch (const CLI::CallForVersion& version) {
    print_result(version.what());
  } catch (const CLI::ParseError& error) {
    reject_call(call.command, error.what());
  }
}

}  // namespace anygpu::cli
