#pragma once

#include <memory>

#include "base/log.h"
#include "config/config.h"
#include "runtime/snapshot.h"

namespace twostep::server {

/// One configuration, with all that is slow to make for it.
struct Generation {
  std::shared_ptr<const config::Config> config;
  std::shared_ptr<log::Sink> access_log;  // Null when it is off.
  std::shared_ptr<const proxy::Snapshot> snapshot;

  /// Opens the access log and resolves host names, so it blocks. `previous` may be empty.
  static Result<Generation> prepare(std::shared_ptr<const config::Config> config, const Generation& previous);
};

}  // namespace twostep::server
