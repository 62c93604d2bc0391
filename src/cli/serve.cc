#include "cli/serve.h"

#include "base/log.h"
#include "cli/commands.h"

namespace twostep::cli {

int serve(net::Loop& loop, server::Lifecycle& lifecycle, config::Loaded loaded,
          server::Inheritance inheritance, const std::function<void()>& on_start) {
  if (!loaded.config) {
    for (const std::string& error : loaded.errors) fmt::print(stderr, "{}\n", error);
    return kBadUsage;
  }
  log::configure(loaded.config->log.level, loaded.config->log.format);
  for (const std::string& warning : loaded.warnings) log::warning(warning);

  const Result<> started =
      lifecycle.start(loaded.config, std::move(inheritance)).map_error([&](const std::string& error) {
        return config::without_secrets(*loaded.config, error);
      });
  loaded.config.reset();  // Or the first configuration's keys would outlive every reload.
  if (!started) {
    log::error(started.error());
    return kFailure;
  }
  on_start();
  loop.run();
  log::info("stopped");
  return kSuccess;
}

}  // namespace twostep::cli
