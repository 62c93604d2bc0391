#pragma once

#include <map>
#include <string>

#include "census/document.h"
#include "config/config.h"

// Which listener `explain` and `preview` judge a client by.
namespace twostep::cli {

/// The TLS listener of that name, or the first if `name` is empty.
Result<const config::Listener*> find_listener(const config::Config& config, const std::string& name);

/// A forecaster for each listener of a configuration, made when it is first needed.
class Forecasters {
 public:
  explicit Forecasters(const config::Config& config) : config_(config) {}

  /// The one that takes a kind of `document`: its own listener's, or else that of `fallback`, which may be
  /// empty.
  Result<const census::Forecaster*> of(const census::Kind& kind, const census::Document& document,
                                       const std::string& fallback);

  Result<const census::Forecaster*> named(const std::string& name);

 private:
  const config::Config& config_;
  std::map<const config::Listener*, census::Forecaster> made_;
};

}  // namespace twostep::cli
