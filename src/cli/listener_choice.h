#pragma once

#include <map>
#include <string>

#include "census/forecast.h"
#include "config/config.h"

// Which listener `explain` and `preview` judge a client by.
namespace twostep::cli {

/// The TLS listener of that name, or the first if `name` is empty.
Result<const config::Listener*> find_listener(const config::Config& config, const std::string& name);

/// Finds the listener for each kind in a table.
class Forecasters {
 public:
  /// `fallback`, which may be empty, names the listener for kinds whose own the configuration lacks.
  Forecasters(const config::Config& config, std::string fallback)
      : config_(config), fallback_(std::move(fallback)) {}

  Result<const census::Forecaster*> of(const census::Kind& kind);

 private:
  Result<const config::Listener*> listener_for(const std::string& name) const;

  const config::Config& config_;
  std::string fallback_;
  std::map<const config::Listener*, census::Forecaster> made_;
};

}  // namespace twostep::cli
