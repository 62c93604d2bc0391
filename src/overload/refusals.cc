#include "overload/refusals.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/log.h"

namespace twostep::overload {
namespace {

constexpr metrics::Family kLimitRefusals{
    "twostep_limit_refusals_total", "Connections, streams and requests refused or ended because of a limit."};

constexpr Duration kLineInterval = std::chrono::seconds(5);

struct Limit {
  std::string_view label;
  log::Level level;  // A warning if twostep or a backend is full, and not just one client's share.
  std::string_view message;
};

constexpr auto kLimits = std::to_array<Limit>({
    {"connections", log::Level::kWarning, "limits.connections is reached; the heaviest address gives way"},
    {"handshakes", log::Level::kWarning, "limits.handshakes is reached; the heaviest address gives way"},
    {"memory", log::Level::kWarning, "limits.memory is reached; the heaviest address gives way"},
    {"socket_memory", log::Level::kWarning,
     "stalled sockets hold half of the cgroup's memory; the heaviest address gives way"},
    {"descriptors", log::Level::kWarning,
     "the limit on open files (ulimit -n, LimitNOFILE) is reached; the heaviest address gives way"},
    {"ports", log::Level::kWarning,
     "no local port (net.ipv4.ip_local_port_range) is left for a backend; the heaviest address gives way"},
    {"buffer_disk", log::Level::kWarning, "limits.buffer_disk is reached; the heaviest address gives way"},
    {"buffer_directory", log::Level::kWarning, "buffer_directory is full or cannot be used"},
    {"queue", log::Level::kWarning, "an upstream is at max_connections, and its queue is full"},
    {"queue_timeout", log::Level::kWarning, "an upstream stayed at max_connections for all of queue.timeout"},
    {"connections_per_address", log::Level::kInfo, "a client is over limits.connections_per_address"},
    {"handshakes_per_address", log::Level::kInfo, "a client is over limits.handshakes_per_address"},
    {"rate_limit", log::Level::kInfo, "a client is over a route's rate_limit"},
    {"max_body", log::Level::kInfo, "a client is over a route's max_body"},
    {"header_bytes", log::Level::kInfo, "a client is over limits.header_bytes"},
    {"header_count", log::Level::kInfo, "a client is over limits.header_count"},
    {"streams", log::Level::kInfo, "a client is over limits.streams"},
    {"http2_frames", log::Level::kInfo, "a client is over the limit on HTTP/2 frames that carry nothing"},
    {"http2_resets", log::Level::kInfo, "a client is over the limit on HTTP/2 resets"},
    {"http3_resets", log::Level::kInfo, "a client is over the limit on HTTP/3 resets"},
});

}  // namespace

Refusals::Refusals(net::Loop& loop, metrics::Registry& registry) : loop_(loop) {
  for (const Limit& limit : kLimits) {
    tallies_.push_back({&registry.value(kLimitRefusals, {{"limit", limit.label}})});
  }
}

void Refusals::note(std::string_view limit, const std::optional<IpAddress>& client) {
  const size_t index = std::ranges::find(kLimits, limit, &Limit::label) - kLimits.begin();
  Tally& tally = tallies_.at(index);
  tally.count->add();
  if (loop_.now() < tally.next_line) return;
  tally.next_line = loop_.now() + kLineInterval;
  const int64_t count = tally.count->get();
  log::write(kLimits[index].level, kLimits[index].message,
             {{"limit", limit},
              {"client", client ? client->to_string() : "unknown"},
              {"refusals", static_cast<uint64_t>(count - std::exchange(tally.logged, count))}});
}

}  // namespace twostep::overload
