#include "caffe/solver/definition.h"

#include "caffe/solver/update_rules.h"
#include "data/formats/user_files.h"
#include "support/error.h"
#include "support/text.h"
#include "support/warning.h"

namespace anygpu::caffe {
namespace {

using Options = proto::SolverParameter;

void require(bool holds, const SourceLocations& locations, const std::string& field,
             std::string_view demand, int index = 0) {
  if (!holds) fail("{}: {} {}", locations.of(field, index), field, demand);
}

void check_schedule(const Options& o, const SourceLocations& locations) {
  require(o.max_iter() >= 0, locations, "max_iter", "must not be negative");
  require(o.display() >= 0, locations, "display", "must not be negative");
  require(o.snapshot() >= 0, locations, "snapshot", "must not be negative");
  require(o.iter_size() >= 1, locations, "iter_size", "must be at least 1");
  require(o.average_loss() >= 1, locations, "average_loss", "must be at least 1");
  require(o.test_iter().empty() || o.test_interval() >= 1, locations, "test_interval",
          "must be at least 1 when there is a test_iter");
  for (int i = 0; i < o.test_iter_size(); ++i) {
    require(o.test_iter(i) >= 0, locations, "test_iter", "must not be negative", i);
  }
  Progress start;
  with_context(locations.of("lr_policy"), [&] { learning_rate(o, start); });
}

void check_update_rule(const Options& o, const SourceLocations& locations) {
  const UpdateRule* rule =
      with_context(locations.of("type"), [&] { return &find_update_rule(o.type()); });
  require(rule->has_momentum || o.momentum() == 0, locations, "momentum",
          fmt::format("cannot be used with {}; remove it", rule->name));
  require(o.rms_decay() >= 0 && o.rms_decay() < 1, locations, "rms_decay",
          "must be at least 0 and below 1");
  require(o.regularization_type() == "L1" || o.regularization_type() == "L2", locations,
          "regularization_type", R"(must be "L1" or "L2")");
}

// The prefix is not a file, so this resolves its folder.
std::string resolve_prefix(const std::string& prefix, const std::filesystem::path& solver_file) {
  const size_t name = prefix.find_last_of("/\\") + 1;
  return data::resolve_path(prefix.substr(0, name), solver_file) + prefix.substr(name);
}

// Without a prefix, or with a folder for one, snapshots are named after the solver file.
std::string snapshot_prefix_of(const Options& options, std::filesystem::path solver_file) {
  const std::filesystem::path prefix = resolve_prefix(options.snapshot_prefix(), solver_file);
  std::error_code ignored;
  if (!options.has_snapshot_prefix()) return solver_file.replace_extension().string();
  if (std::filesystem::is_directory(prefix, ignored)) return (prefix / solver_file.stem()).string();
  return prefix.string();
}

NetDefinition net_in_file(const std::string& named, const SourceLocations& locations,
                          const std::string& field, int index = 0) {
  const std::string path = data::resolve_path(named, locations.file());
  const auto read = [&] { return data::read_text_file(path); };
  return parse_net(with_context(locations.of(field, index), read), path);
}

NetDefinition read_train_net(const Options& o, const SourceLocations& locations) {
  const std::vector given = {o.has_net(), o.has_net_param(), o.has_train_net(),
                             o.has_train_net_param()};
  if (std::count(given.begin(), given.end(), true) != 1) {
    fail("{}: a solver needs exactly one of net, net_param, train_net and train_net_param",
         locations.file());
  }
  if (o.has_net()) return net_in_file(o.net(), locations, "net");
  if (o.has_train_net()) return net_in_file(o.train_net(), locations, "train_net");
  if (o.has_net_param()) return define_net(o.net_param(), locations.inside("net_param"));
  return define_net(o.train_net_param(), locations.inside("train_net_param"));
}

// Each test_iter that has no test net of its own gets a copy of the general net.
std::vector<NetDefinition> read_test_nets(const Options& o, const SourceLocations& locations,
                                          const NetDefinition& general) {
  std::vector<NetDefinition> nets;
  nets.reserve(o.test_iter_size());
  for (int i = 0; i < o.test_net_param_size(); ++i) {
    nets.push_back(define_net(o.test_net_param(i), locations.inside("test_net_param", i)));
  }
  for (int i = 0; i < o.test_net_size(); ++i) {
    nets.push_back(net_in_file(o.test_net(i), locations, "test_net", i));
  }
  if ((o.has_net() || o.has_net_param()) && std::ssize(nets) < o.test_iter_size()) {
    nets.resize(o.test_iter_size(), general);
  }
  require(std::ssize(nets) == o.test_iter_size(), locations, "test_iter",
          fmt::format("must be given once for each of the {} test nets", nets.size()));
  require(o.test_state().empty() || o.test_state_size() == o.test_iter_size(), locations,
          "test_state", "must be given once per test net, or not at all");
  return nets;
}

// The solver's state overrides the net's, which overrides the default phase for the net's role.
void resolve_state(NetDefinition& net, proto::Phase role, const proto::NetState& from_solver) {
  if (!net.state.has_phase()) net.state.set_phase(role);
  net.state.MergeFrom(from_solver);
}

}  // namespace

SolverDefinition::SolverDefinition(const std::string& text, const std::string& file,
                                   const std::optional<std::string>& type)
    : locations(text, file, options) {
  if (options.has_solver_type()) {
    require(!options.has_type(), locations, "solver_type",
            "is the old name of type; keep only one");
    options.set_type(Options::SolverType_Name(options.solver_type()));
  }
  if (type && options.has_type() && lowercase(options.type()) != lowercase(*type)) {
    warn(fmt::format(
        "{}: as in Caffe, the solver's class makes its type {}; get_solver() would make it {}",
        file, *type, options.type()));
  }
  if (type) options.set_type(*type);
  options.set_snapshot_prefix(snapshot_prefix_of(options, file));
  train_net = read_train_net(options, locations);
  check_schedule(options, locations);
  check_update_rule(options, locations);

  test_nets = read_test_nets(options, locations, train_net);
  resolve_state(train_net, proto::TRAIN, options.train_state());
  for (int i = 0; i < options.test_iter_size(); ++i) {
    resolve_state(test_nets[i], proto::TEST,
                  options.test_state().empty() ? proto::NetState() : options.test_state(i));
  }
}

std::vector<std::filesystem::path> SolverDefinition::weights() const {
  std::vector<std::filesystem::path> paths;
  for (const std::string& list : options.weights()) {
    for (const std::string& path : split(list, ',')) {
      paths.emplace_back(data::resolve_path(path, locations.file()));
    }
  }
  return paths;
}

}  // namespace anygpu::caffe
