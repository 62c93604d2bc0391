#include "server/process/generation.h"

namespace twostep::server {

Result<Generation> Generation::prepare(std::shared_ptr<const config::Config> config,
                                       const Generation& previous) {
  Generation next{.config = std::move(config)};
  const std::string& destination = next.config->log.access;
  if (previous.config && previous.config->log.access == destination) {
    next.access_log = previous.access_log;
  } else if (!destination.empty()) {
    auto opened = log::Sink::open(destination);
    if (!opened) return tl::unexpected(opened.error());
    next.access_log = std::move(*opened);
  }
  next.snapshot = std::make_shared<proxy::Snapshot>(next.config, next.access_log, previous.snapshot.get());
  return next;
}

}  // namespace twostep::server
