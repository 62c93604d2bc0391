#include "config/effective.h"
#include "config/load.h"
#include "targets.h"

namespace twostep::fuzz {

/// A file gives either a configuration, whose effective form loads too, or one-line errors that name it.
void configuration(Bytes input) {
  // The loader reads the files that it is told to, and a device could block or be somebody's terminal.
  if (as_text(input).find("dev") != std::string_view::npos) return;
  const config::Loaded loaded = config::load_text(as_text(input), material_folder(), "f");
  require((loaded.config == nullptr) != loaded.errors.empty());
  for (const std::string& error : loaded.errors)
    require(error.starts_with("f:") && error.find('\n') == std::string::npos);
  if (loaded.config)
    require(config::load_text(config::effective_yaml(*loaded.config), material_folder(), "f").errors.empty());
}

}  // namespace twostep::fuzz
