#include "cli/print.h"

#include <cerrno>
#include <cstdio>

#include <fmt/core.h>

#include "base/text.h"
#include "cli/commands.h"

namespace twostep::cli {

bool print_messages(const config::Loaded& loaded) {
  for (const std::string& error : loaded.errors) fmt::print(stderr, "{}\n", error);
  for (const std::string& warning : loaded.warnings) fmt::print(stderr, "warning: {}\n", warning);
  return loaded.config != nullptr;
}

int print_config(const std::string& yaml) {
  if (std::fputs(yaml.c_str(), stdout) >= 0 && std::fflush(stdout) == 0) return kSuccess;
  fmt::print(stderr, "cannot print the configuration: {}\n", error_text(errno));
  return kFailure;
}

}  // namespace twostep::cli
