#include <cstdlib>

#include "config/effective.h"
#include "config/load.h"
#include "targets.h"

namespace twostep::fuzz {

namespace {

constexpr const char* kSecret = "Xq7-k2Vw9_Rz4pLm";

/// Leaves nothing in the environment that could name a device.
void confine_environment() {
  const std::string folder = material_folder();
  ::clearenv();
  ::setenv("FUZZ_MATERIAL", folder.c_str(), 1);
  ::setenv("SECRET", kSecret, 1);
  ::setenv("WORDS", "d.test e.test", 1);
  ::setenv("CERT", "site.pem", 1);
}

}  // namespace

/// A file gives either a configuration, whose effective form loads too, or one-line errors that name a file.
/// Neither shows a secret. Text can include only what is directly in its folder, so no pattern leads further.
void configuration(Bytes input) {
  [[maybe_unused]] static const bool confined = (confine_environment(), true);
  const auto holds = [](std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
  };
  // The loader reads the files that it is told to, and a device could block or be somebody's terminal.
  if (holds(as_text(input), "dev")) return;
  const auto is_discreet = [&](std::string_view text) {
    return !holds(text, kSecret) || holds(as_text(input), kSecret);
  };
  const config::Loaded loaded = config::load_text(as_text(input), material_folder(), "f");
  require((loaded.config == nullptr) != loaded.errors.empty());
  for (const std::string& error : loaded.errors)
    require((error.starts_with("f:") || holds(as_text(input), "include")) && !holds(error, "\n") &&
            is_discreet(error));
  for (const std::string& warning : loaded.warnings) require(is_discreet(warning));
  if (!loaded.config) return;
  const std::string printed = config::effective_yaml(*loaded.config);
  require(is_discreet(printed) && config::load_text(printed, material_folder(), "f").errors.empty());
}

}  // namespace twostep::fuzz
