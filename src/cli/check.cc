#include <cerrno>
#include <cstdio>

#include <fmt/core.h>

#include "base/text.h"
#include "cli/commands.h"
#include "config/effective.h"
#include "config/load.h"
#include "crypto/aead.h"
#include "runtime/tls_contexts.h"

namespace twostep::cli {

int check(const CheckOptions& options) {
  const config::Loaded loaded = config::load_file(options.config_path);
  for (const std::string& error : loaded.errors) fmt::print(stderr, "{}\n", error);
  for (const std::string& warning : loaded.warnings) fmt::print(stderr, "warning: {}\n", warning);
  if (!loaded.config) return kBadUsage;
  if (const auto contexts = runtime::TlsContexts::make(*loaded.config); !contexts) {
    fmt::print(stderr, "{}: {}\n", options.config_path, contexts.error());
    return kBadUsage;
  }
  for (const std::string& warning : crypto::kernel_warnings()) fmt::print(stderr, "warning: {}\n", warning);

  if (std::fputs(config::effective_yaml(*loaded.config).c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
    fmt::print(stderr, "cannot print the configuration: {}\n", error_text(errno));
    return kFailure;
  }
  return kSuccess;
}

}  // namespace twostep::cli
