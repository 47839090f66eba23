// The cards that the Device Manager shows under "Display adapters".
#ifdef _WIN32

#include <array>
#include <cwchar>

#include <fmt/core.h>

#include "os/graphics_cards.h"
#include "os/win32.h"

// These need windows.h first.
#include <devguid.h>
#include <setupapi.h>

namespace anygpu::os {
namespace {

struct ListCloser {
  void operator()(HDEVINFO list) const { SetupDiDestroyDeviceInfoList(list); }
};

// Zeros where the device lacks the property.
template <typename Property>
Property property_of(HDEVINFO list, SP_DEVINFO_DATA& device, DWORD name) {
  Property property{};
  SetupDiGetDeviceRegistryPropertyW(list, &device, name, nullptr,
                                    reinterpret_cast<BYTE*>(&property), sizeof(property), nullptr);
  return property;
}

std::optional<GraphicsCard> card_of(HDEVINFO list, SP_DEVINFO_DATA& device) {
  using Text = std::array<wchar_t, 1024>;
  GraphicsCard card;
  const Text id = property_of<Text>(list, device, SPDRP_HARDWAREID);
  if (std::swscanf(id.data(), L"PCI\\VEN_%4x&DEV_%4x", &card.vendor, &card.model) != 2) {
    return std::nullopt;
  }
  const auto bus = property_of<DWORD>(list, device, SPDRP_BUSNUMBER);
  const auto slot = property_of<DWORD>(list, device, SPDRP_ADDRESS);
  card.pci_address =
      fmt::format("{:04x}:{:02x}:{:02x}.{:x}", bus >> 8U, bus & 0xFFU, HIWORD(slot), LOWORD(slot));
  card.kernel_driver = win32::to_utf8(property_of<Text>(list, device, SPDRP_SERVICE).data());
  return card;
}

}  // namespace

std::vector<GraphicsCard> graphics_cards() {
  HDEVINFO found = SetupDiGetClassDevsW(&GUID_DEVCLASS_DISPLAY, nullptr, nullptr, DIGCF_PRESENT);
  if (found == INVALID_HANDLE_VALUE) return {};
  const std::unique_ptr<void, ListCloser> list(found);
  std::vector<GraphicsCard> cards;
  SP_DEVINFO_DATA device{};
  device.cbSize = sizeof(device);
  for (DWORD i = 0; SetupDiEnumDeviceInfo(list.get(), i, &device) != 0; ++i) {
    if (const auto card = card_of(list.get(), device)) cards.push_back(*card);
  }
  return cards;
}

// Windows has no such files.
std::vector<DeviceNode> gpu_device_nodes() {
  return {};
}

}  // namespace anygpu::os

#endif
