#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "base/log.h"
#include "census/census.h"
#include "census/forecast.h"
#include "runtime/tls_contexts.h"
#include "upstream/server_set.h"

namespace twostep::request {
class Dispatcher;
}

namespace twostep::runtime {

/// One configuration, with all that is slow to make for it. Shared by all workers.
struct Snapshot {
  /// Reads files and resolves new host names, so it blocks. It takes over what it can from `previous`, which
  /// may be null, and changes nothing there. `before_writing` is called before any file is opened for
  /// writing.
  static Result<std::shared_ptr<const Snapshot>> prepare(
      std::shared_ptr<const config::Config> config, const Snapshot* previous,
      const std::function<Result<>()>& before_writing = {});

  std::shared_ptr<const config::Config> config;
  SharedState state;
  TlsContexts tls;
  std::vector<std::shared_ptr<const request::Dispatcher>> dispatchers;  // By listener.
  std::vector<std::shared_ptr<upstream::ServerSet>> upstreams;
  std::shared_ptr<log::Sink> access_log;   // Null when it is off.
  std::shared_ptr<census::Census> census;  // Null without a metrics address.
  // By listener; null where nothing is counted.
  std::vector<std::shared_ptr<const census::Forecaster>> forecasters;
};

}  // namespace twostep::runtime
