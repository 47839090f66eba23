#include "device/registry.h"

#include "engine/harness.h"

namespace anygpu::testing {
namespace {

class ListingBackend final : public Backend {
 public:
  ListingBackend(std::string_view name, DeviceList list) : name_(name), list_(std::move(list)) {}

  std::string_view name() const override { return name_; }
  std::shared_ptr<Device> open(const DeviceInfo&) const override { return nullptr; }

  DeviceList list() const override {
    ++listings;
    return list_;
  }

  mutable int listings = 0;

 private:
  std::string_view name_;
  DeviceList list_;
};

DeviceList::Entry listed(std::string id, int gibibytes, std::string same_card_as = {}) {
  DeviceInfo info;
  info.kind = id == "cpu" ? DeviceKind::cpu : DeviceKind::gpu;
  info.id = std::move(id);
  info.memory_bytes = int64_t{gibibytes} << 30;
  return {info, std::move(same_card_as)};
}

DeviceTest failing(std::vector<std::string> ids) {
  return [ids = std::move(ids)](const DeviceInfo& device) -> std::optional<std::string> {
    if (std::ranges::count(ids, device.id) == 0) return std::nullopt;
    return device.id + " is wrong";
  };
}

// The large card is reachable through both back ends.
class TwoBackends : public ::testing::Test {
 protected:
  ListingBackend first_{"First", {.devices = {listed("first0", 8)}}};
  ListingBackend second_{"Second",
                         {.devices = {listed("second0", 2), listed("second1", 8, "first0")}}};
  ListingBackend cpu_{"cpu", {.devices = {listed("cpu", 16)}}};
  Registry registry_{{&first_, &second_, &cpu_}};
};

TEST_F(TwoBackends, ListEachCardOnceButFindEveryId) {
  std::vector<std::string> ids;
  for (const DeviceInfo& device : registry_.devices()) ids.push_back(device.id);
  EXPECT_EQ(ids, (std::vector<std::string>{"first0", "second0", "cpu"}));
  EXPECT_EQ(registry_.select("gpu:1", failing({})).device.id, "second0");
  EXPECT_EQ(registry_.select("second1", failing({})).device.id, "second1");
  EXPECT_EQ(&registry_.backend_of("second1"), &second_);
  EXPECT_TRUE(fails_with([&] { registry_.backend_of("third0"); }, {"no back end", "third0"}));
}

TEST_F(TwoBackends, AFailingCardIsTriedUnderTheOtherOne) {
  EXPECT_EQ(registry_.select("auto", failing({})).device.id, "first0");
  const Selection selection = registry_.select("auto", failing({"first0"}));
  EXPECT_EQ(selection.device.id, "second1");
  EXPECT_EQ(selection.warnings, std::vector<std::string>{"first0 is wrong"});
}

TEST_F(TwoBackends, OnlyAutoFallsBackToCpu) {
  const DeviceTest none_works = failing({"first0", "second0", "second1"});
  EXPECT_EQ(registry_.select("auto", none_works).device.id, "cpu");
  EXPECT_TRUE(fails_with([&] { registry_.select("gpu", none_works); },
                         {"no device \"gpu\"", "second0 is wrong"}));
}

TEST_F(TwoBackends, AreNotAskedForCpu) {
  EXPECT_EQ(registry_.select("cpu", failing({})).device.id, "cpu");
  EXPECT_EQ(first_.listings + second_.listings, 0);
}

DeviceList::Entry card(std::string id, std::string vendor, std::string pci_address) {
  DeviceList::Entry entry = listed(std::move(id), 8);
  entry.info.vendor = std::move(vendor);
  entry.pci_address = std::move(pci_address);
  return entry;
}

std::vector<std::string> ids_of(const DeviceList& first, const DeviceList& second,
                                const ApiChoice& choose = {}) {
  const ListingBackend one("First", first);
  const ListingBackend other("Second", second);
  return map_to_vector(Registry({&one, &other}).devices(choose), &DeviceInfo::id);
}

TEST(OneCardUnderTwoApis, IsKnownByItsAddress) {
  const DeviceList first{{card("first0", "AMD", "1")}};
  const DeviceList second{{card("second0", "AMD", "2"), card("second1", "AMD", "1")}};
  EXPECT_EQ(ids_of(first, second), (std::vector<std::string>{"first0", "second0"}));
  EXPECT_EQ(ids_of(first, second, [](const DeviceInfo&, const DeviceInfo& later) { return later; }),
            (std::vector<std::string>{"second1", "second0"}));
}

TEST(OneCardUnderTwoApis, OrAsItsMakersOnlyOne) {
  const DeviceList first{{card("first0", "Intel(R) Corporation", "")}};
  EXPECT_EQ(ids_of(first, {{card("second0", "Intel", "1")}}).size(), 1);
  EXPECT_EQ(ids_of(first, {{card("second0", "AMD", "1")}}).size(), 2);
  EXPECT_EQ(ids_of(first, {{card("second0", "Intel", "1"), card("second1", "Intel", "2")}}).size(),
            3);
}

}  // namespace
}  // namespace anygpu::testing
