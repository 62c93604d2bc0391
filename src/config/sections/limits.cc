#include "base/text.h"
#include "config/machine.h"
#include "config/scalars.h"
#include "config/sections/sections.h"

namespace twostep::config {
namespace {

constexpr uint64_t kMostConnections = 100'000'000;
constexpr uint64_t kMostRequests = 1'000'000'000;
constexpr uint64_t kLeastMemory = 1 << 20;

// Half is for the kernel's socket buffers, and the rest for the process itself and a second one in an
// upgrade.
constexpr size_t kMemoryShare = 4;

// The time at which a bucket will be full must fit the clock.
constexpr auto kLongestRefill = std::chrono::years(10);

size_t automatic_memory() { return std::max(usable_memory() / kMemoryShare >> 20 << 20, kLeastMemory); }

Result<size_t> parse_memory(std::string_view text) {
  if (equals_ignoring_case(text, "auto")) return automatic_memory();
  return Size{.min = kLeastMemory}(text).map_error(
      [](const std::string& error) { return error + ", or auto"; });
}

void read_memory(const Value& value, size_t& memory) {
  if (!value.read(memory, parse_memory)) {
    memory = automatic_memory();
  } else if (const size_t usable = usable_memory(); memory >= usable) {
    value.warn(
        "this process may use only {} in all, so this limit protects nothing; write a smaller size, or auto",
        format_size(usable >> 20 << 20));
  }
}

/// Whether a rate is given. Anything but a map or `off` is an error.
bool has_rate(const Value& value) {
  if (!value || value.is_off()) return false;
  if (value.is(YamlNode::Kind::kMap)) return true;
  value.error("{0} needs keys; write {0}: {{requests: 10, per: 1s}}, or off", value.key());
  return false;
}

Result<std::string> parse_key_header(std::string_view text) {
  if (!equals_ignoring_case(text, "host")) return parse_field_name(text);
  return fail("Host is not a key of the client's; give each host a route, and write by: address");
}

void read_rate_key(const Value& by, std::string& header) {
  if (by.is(YamlNode::Kind::kMap)) {
    Section(by).require("header", "X-Api-Key").read(header, parse_key_header);
  } else if (const auto word = by.text(); word && !equals_ignoring_case(*word, "address")) {
    by.error("{} is not a key; write by: address, or by: {{header: X-Api-Key}}", quote(*word));
  }
}

}  // namespace

Rate read_rate(Section& section) {
  Rate rate;
  section.require("requests", "10").read(rate.requests, Count{1, kMostRequests});
  section["per"].read(rate.per, Time{});
  rate.burst = rate.requests;
  const Value burst = section["burst"];
  if (burst.read(rate.burst, Count{1, kMostRequests}) &&
      to_seconds(rate.per) / rate.requests * rate.burst > to_seconds(kLongestRefill)) {
    burst.error("at this rate the burst would take over ten years to come back; write a smaller burst");
  }
  return rate;
}

std::optional<RateLimit> read_rate_limit(const Value& value) {
  if (!has_rate(value)) return std::nullopt;
  Section section(value);
  RateLimit limit{read_rate(section)};
  read_rate_key(section["by"], limit.header);
  return limit;
}

Limits read_limits(const Value& value) {
  Limits limits;
  Section section(value);
  section["connections"].read(limits.connections, Count{1, kMostConnections});
  section["handshakes"].read(limits.handshakes, Count{1, kMostConnections});
  read_memory(section["memory"], limits.memory);
  if (const auto cgroup = memory_limit_with_sockets()) limits.socket_memory = *cgroup / 2;
  if (const Value most = section["connections_per_address"]; !most.is_off()) {
    most.read(limits.connections_per_address, Count{1, kMostConnections});
  }
  if (const Value rate = section["handshakes_per_address"]; has_rate(rate)) {
    Section keys(rate);
    limits.handshakes_per_address = read_rate(keys);
  }
  section["buffer_memory"].read(limits.buffer_memory, Size{1 << 10, 64 << 20});
  section["buffer_disk"].read(limits.buffer_disk, Size{});
  section["header_bytes"].read(limits.header_bytes, Size{1 << 10, 16 << 20});
  section["header_count"].read(limits.header_count, Count{1, 65'535});
  section["streams"].read(limits.streams, Count{1, 65'535});
  // The last record under a key is the KeyUpdate, so one would leave no room for data.
  section["records_per_key"].read(limits.records_per_key, Count{2, UINT64_MAX});
  return limits;
}

}  // namespace twostep::config
