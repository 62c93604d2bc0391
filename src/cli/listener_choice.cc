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

Result<const census::Forecaster*> Forecasters::named(const std::string& name) {
  return find_listener(config_, name).map([&](const config::Listener* listener) -> const census::Forecaster* {
    return &made_.try_emplace(listener, *listener, WallClock::now()).first->second;
  });
}

Result<const census::Forecaster*> Forecasters::of(const census::Kind& kind, const census::Document& document,
                                                  const std::string& fallback) {
  auto own = named(kind.listener);
  if (own) return own;
  // A listener that has gone locks its clients out, so only a plain change of name or address is taken for
  // granted.
  const auto has_tls = [](const config::Listener& listener) { return listener.tls != nullptr; };
  const bool has_moved = std::ranges::count_if(config_.listeners, has_tls) == 1 &&
                         std::ranges::count(config_.listeners, kind.listener, &config::Listener::name) == 0 &&
                         document.tls_listeners == 1;
  if (has_moved || !fallback.empty()) return named(fallback);
  return fail("{}, and say with --listener which takes its clients", own.error());
}

}  // namespace twostep::cli
