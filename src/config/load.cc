#include "config/load.h"

#include <filesystem>

#include "base/file.h"
#include "config/sections/sections.h"

namespace twostep::config {
namespace {

std::string full_path(const std::filesystem::path& path) {
  std::error_code ignored;
  return (path.empty() || path == "." ? std::filesystem::current_path(ignored)
                                      : std::filesystem::absolute(path, ignored))
      .string();
}

Loaded load(std::string_view yaml, Reading reading) {
  const Document document(yaml, reading.errors);
  Config config;
  if (const YamlNode* root = document.root()) config = read_root(Value(reading, "the file", root, {}));
  if (!reading.errors.empty())
    return {.errors = reading.errors.lines(reading.files), .warnings = reading.warnings.lines(reading.files)};
  return {.config = std::make_shared<const Config>(std::move(config)),
          .warnings = reading.warnings.lines(reading.files)};
}

}  // namespace

Loaded load_file(const std::string& path) {
  const auto yaml = read_file(path, kMaxFileSize);
  if (!yaml)
    return {.errors = {
                fmt::format("{}:1:1: {}; name a configuration file that can be read", path, yaml.error())}};
  const std::string folder = full_path(std::filesystem::path(path).parent_path());
  return load(*yaml, {.files = {{path, folder}}, .inputs = {{full_path(path), {}}}});
}

Loaded load_text(std::string_view yaml, const std::string& folder, std::string_view name) {
  return load(yaml, {.files = {{std::string(name), full_path(folder)}}});
}

}  // namespace twostep::config
