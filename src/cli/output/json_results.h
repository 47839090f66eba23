// What --json prints. Scripts depend on these keys.
#pragma once

#include <string>
#include <vector>

#include "caffe/run/evaluation.h"
#include "caffe/run/inspection.h"
#include "caffe/run/timing.h"
#include "cli/output/kernel_report.h"
#include "cli/output/ranking.h"
#include "device/device_info.h"
#include "distributed/timeline.h"

namespace anygpu::doctor {
struct Report;
}

namespace anygpu::cli {

std::string evaluation_json(const DeviceInfo& device, const caffe::Evaluation& evaluation);
std::string inspection_json(const caffe::NetSummary& net);
std::string prediction_json(const DeviceInfo& device, const Inference& inference,
                            const std::vector<Ranking>& rankings);
std::string devices_json(const std::vector<DeviceInfo>& devices, const std::string& default_id);
std::string doctor_json(const doctor::Report& report, const std::string& version);
std::string anonymous_doctor_json(const doctor::Report& report, const std::string& version);

// `kernels` may be null.
std::string timing_json(const DeviceInfo& device, const caffe::Timing& timing,
                        const KernelReport* kernels);

// In Chrome's trace format, with the launches end to end.
std::string trace_json(const DeviceInfo& device, const KernelReport& kernels);

// Likewise, with a process for each replica.
std::string trace_json(const distributed::Timeline& timeline);

}  // namespace anygpu::cli
