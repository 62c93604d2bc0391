#include "upstream/health_handover.h"

#include <map>

#include <nlohmann/json.hpp>

#include "base/json.h"

namespace twostep::upstream {
namespace {

constexpr int kHandoverVersion = 1;

using RecordsByServer = std::map<std::pair<std::string, std::string>, Health::Record>;

Result<RecordsByServer> read_records(std::string_view saved) {
  try {
    const auto document = Json::parse(saved);
    if (document.at("version") != kHandoverVersion) return fail("it is of another version");
    RecordsByServer records;
    for (const auto& entry : document.at("servers")) {
      records[{entry.at("upstream"), entry.at("address")}] = {.strikes = entry.at("strikes"),
                                                              .failed_checks = entry.at("failed_checks"),
                                                              .unreachable = entry.at("unreachable")};
    }
    return records;
  } catch (const Json::exception& error) {
    return fail("{}", error.what());
  }
}

}  // namespace

std::string save_health(std::span<const std::shared_ptr<ServerSet>> upstreams) {
  auto entries = Json::array();
  for (const auto& servers : upstreams) {
    for (const Server& server : servers->unhealthy_servers()) {
      const Health::Record record = server.health->record();
      entries.push_back({{"address", to_string(server.address)},
                         {"failed_checks", record.failed_checks},
                         {"strikes", record.strikes},
                         {"unreachable", record.unreachable},
                         {"upstream", servers->settings()->name}});
    }
  }
  return json_text({{"servers", entries}, {"version", kHandoverVersion}});
}

Result<> restore_health(std::string_view saved, std::span<const std::shared_ptr<ServerSet>> upstreams,
                        Instant now) {
  return read_records(saved).map([&](const RecordsByServer& records) {
    for (const auto& servers : upstreams) {
      for (const Server& server : servers->servers()) {
        const auto found = records.find({servers->settings()->name, to_string(server.address)});
        if (found != records.end()) server.health->restore(found->second, now);
      }
    }
  });
}

}  // namespace twostep::upstream
