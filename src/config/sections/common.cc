#include "base/text.h"
#include "config/addresses.h"
#include "config/scalars.h"
#include "config/sections/sections.h"

namespace twostep::config {

void read_timeouts(Section& section, Timeouts& timeouts) {
  section["handshake"].read(timeouts.handshake, Time{});
  section["request_header"].read(timeouts.request_header, Time{});
  section["connect"].read(timeouts.connect, Time{});
  section["idle"].read(timeouts.idle, Time{});
  section["tunnel"].read(timeouts.tunnel, Time{});

  using enum Timeouts::StreamSource;
  auto& source = timeouts.stream_source;
  if (section["upstream"].read(timeouts.upstream, Time{})) source = std::max(source, kUpstream);
  if (section["stream"].read(timeouts.stream, Time{})) source = kOwn;
  if (source != kOwn) timeouts.stream = source == kUpstream ? timeouts.upstream : timeouts.tunnel;
}

std::vector<Network> read_networks(const Value& list, std::string_view remedy_if_empty) {
  const auto is_all = [](const Value& value) {
    return value.is(YamlNode::Kind::kScalar) && !value.is_empty_string() &&
           equals_ignoring_case(*value.text(), "all");
  };
  if (is_all(list)) return {Network::kAllV4, Network::kAllV6};
  std::vector<Network> networks;
  for (const Value& item : remedy_if_empty.empty() ? list.items() : list.some_items(remedy_if_empty)) {
    if (is_all(item)) {
      networks.insert(networks.end(), {Network::kAllV4, Network::kAllV6});
    } else if (Network network; item.read(network, Network::parse)) {
      networks.push_back(network);
    }
  }
  return networks;
}

std::string resolve_socket_path(const Value& value, std::string_view address) {
  if (!address.starts_with(kUnixScheme) || address == kUnixScheme) return std::string(address);
  return std::string(kUnixScheme) + value.resolve(address.substr(kUnixScheme.size()));
}

bool read_listen_address(const Value& value, const std::vector<Listener>& others, ListenAddress& address) {
  const auto parse = [&](std::string_view text) {
    return ListenAddress::parse(resolve_socket_path(value, text));
  };
  if (!value.read(address, parse)) return false;
  const auto taken =
      std::ranges::find_if(others, [&](const Listener& other) { return overlap(other.address, address); });
  if (taken == others.end()) return true;
  value.error("{} clashes with the listener on {}; choose another port or address", address.to_string(),
              taken->address.to_string());
  return false;
}

Result<std::string> parse_name(std::string_view text) {
  if (!text.empty() && text.size() <= 255 && text.find_first_of("\t\r\n") == std::string_view::npos) {
    return std::string(text);
  }
  return fail("{} will not do as a name; write one line of 1 to 255 bytes", quote(text));
}

}  // namespace twostep::config
