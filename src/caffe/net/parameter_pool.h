#pragma once

#include <map>
#include <string>

#include "caffe/net/net.h"
#include "caffe/schema/net.pb.h"

namespace anygpu::caffe {

// Gives parameters to the newest layer of a net that is being built: shared ones, or new ones.
class ParameterPool {
 public:
  ParameterPool(Net& net, Workspace& workspace, const Net* trained)
      : net_(net), workspace_(workspace), trained_(trained) {}

  // Adds a parameter to the layer. A shared one keeps the layout of the first layer that used it.
  Parameter& take(const Shape& shape, const Layout& layout, const proto::FillerParameter& filler);

  // Fails if the layer describes more parameters than it took.
  void check_all_used() const;

 private:
  struct Named {
    std::shared_ptr<Parameter> parameter;
    proto::ParamSpec spec;  // merged from all layers that share it
  };

  std::shared_ptr<Parameter> from_trained_net(const Shape& shape) const;
  std::shared_ptr<Parameter> from_earlier_layer(const Shape& shape, const proto::ParamSpec& spec);
  std::shared_ptr<Parameter> create(const Shape& shape, const Layout& layout,
                                    const proto::FillerParameter& filler);

  const NetLayer& layer() const { return net_.layers.back(); }
  int next_index() const { return static_cast<int>(layer().blobs.size()); }

  Net& net_;
  Workspace& workspace_;
  const Net* trained_;
  std::map<std::string, Named> named_;
};

}  // namespace anygpu::caffe
