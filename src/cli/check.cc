#include <cstdio>

#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/print.h"
#include "config/effective.h"
#include "config/load.h"
#include "crypto/aead.h"
#include "runtime/tls_contexts.h"

namespace twostep::cli {

int check(const CheckOptions& options) {
  const config::Loaded loaded = config::load_file(options.config_path);
  if (!print_messages(loaded)) return kBadUsage;
  if (const auto contexts = runtime::TlsContexts::make(*loaded.config); !contexts) {
    fmt::print(stderr, "{}: {}\n", options.config_path,
               config::without_secrets(*loaded.config, contexts.error()));
    return kBadUsage;
  }
  for (const std::string& warning : crypto::kernel_warnings()) fmt::print(stderr, "warning: {}\n", warning);
  return print_config(config::effective_yaml(*loaded.config));
}

}  // namespace twostep::cli
