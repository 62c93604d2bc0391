#include "cli/print.h"

#include <cerrno>
#include <cstdio>

#include <fmt/format.h>

#include "base/text.h"
#include "cli/commands.h"

namespace twostep::cli {

bool print_errors(const config::Loaded& loaded) {
  for (const std::string& error : loaded.errors) fmt::print(stderr, "{}\n", error);
  return loaded.config != nullptr;
}

bool print_messages(const config::Loaded& loaded) {
  const bool is_usable = print_errors(loaded);
  for (const std::string& warning : loaded.warnings) fmt::print(stderr, "warning: {}\n", warning);
  return is_usable;
}

int print_config(const std::string& yaml) {
  if (std::fputs(yaml.c_str(), stdout) >= 0 && std::fflush(stdout) == 0) return kSuccess;
  fmt::print(stderr, "cannot print the configuration: {}\n", error_text(errno));
  return kFailure;
}

int report(const std::string& error, int status) {
  fmt::print(stderr, "twostep: {}\n", error);
  return status;
}

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", fmt::group_digits(count), noun, count == 1 ? "" : "s");
}

}  // namespace twostep::cli
