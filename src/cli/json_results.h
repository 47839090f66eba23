// What --json prints. Scripts depend on these keys.
#pragma once

#include <string>
#include <vector>

#include "caffe/evaluation.h"
#include "caffe/timing.h"
#include "device/device_info.h"

namespace anygpu::doctor {
struct Report;
}

namespace anygpu::cli {

std::string evaluation_json(const DeviceInfo& device, const caffe::Evaluation& evaluation);
std::string timing_json(const DeviceInfo& device, const caffe::Timing& timing);
std::string devices_json(const std::vector<DeviceInfo>& devices, const std::string& default_id);
std::string doctor_json(const doctor::Report& report, const std::string& version);

}  // namespace anygpu::cli
