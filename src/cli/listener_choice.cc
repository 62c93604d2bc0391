#include "cli/listener_choice.h"

#include <algorithm>

#include "base/text.h"

namespace twostep::cli {

Result<const config::Listener*> find_listener(const config::Config& config, const std::string& name) {
  std::string names;
  for (const config::Listener& listener : config.listeners) {
    if (listener.tls == nullptr) continue;
    if (name.empty() || name == listener.name) return &listener;
    names += (names.empty() ? "" : ", ") + listener.name;
  }
  if (names.empty()) return fail("no listener speaks TLS; add one in http or tcp mode");
  return fail("no TLS listener is named {}; choose from {}", quote(name), names);
}

Result<const census::Forecaster*> Forecasters::of(const census::Kind& kind) {
  return listener_for(kind.listener).map([&](const config::Listener* listener) -> const census::Forecaster* {
    return &made_.try_emplace(listener, *listener, WallClock::now()).first->second;
  });
}

Result<const config::Listener*> Forecasters::listener_for(const std::string& name) const {
  auto own = find_listener(config_, name);
  if (own) return own;
  const auto has_tls = [](const config::Listener& listener) { return listener.tls != nullptr; };
  if (!fallback_.empty() || std::ranges::count_if(config_.listeners, has_tls) <= 1)
    return find_listener(config_, fallback_);
  return fail("{}, and say with --listener which takes its clients", own.error());
}

}  // namespace twostep::cli
