#include "config/load.h"

#include <filesystem>

#include "base/file.h"
#include "config/include/files.h"
#include "config/include/merge.h"
#include "config/sections/sections.h"

namespace twostep::config {
namespace {

std::string full_path(const std::filesystem::path& path) {
  std::error_code ignored;
  return (path.empty() || path == "." ? std::filesystem::current_path(ignored)
                                      : std::filesystem::absolute(path, ignored))
      .string();
}

/// `path` is empty for text that is in no file.
Loaded load(std::string yaml, File main, const std::string& path) {
  Reading reading;
  if (!path.empty()) reading.inputs.push_back({path, {}});
  FileSet files(reading, path.empty() ? Reach::kOwnFolder : Reach::kAnywhere);
  const std::vector<const YamlNode*> roots = files.read(std::move(main), path, std::move(yaml));
  Config config;
  if (!roots.empty()) {
    const YamlNode* root = merge_includes(reading, roots.front(), std::span(roots).subspan(1));
    config = read_root(Value(reading, "the file", root, {}));
  }
  config.environment = reading.environment;
  return {.config = reading.errors.empty() ? std::make_shared<const Config>(std::move(config)) : nullptr,
          .errors = reading.errors.lines(reading.files, *reading.environment),
          .warnings = reading.warnings.lines(reading.files, *reading.environment)};
}

}  // namespace

Loaded load_file(const std::string& path) {
  const auto yaml = read_file(path, kMaxFileSize);
  if (!yaml)
    return {.errors = {
                fmt::format("{}:1:1: {}; name a configuration file that can be read", path, yaml.error())}};
  const std::string folder = full_path(std::filesystem::path(path).parent_path());
  return load(*yaml, {path, folder}, full_path(path));
}

Loaded load_text(std::string_view yaml, const std::string& folder, std::string_view name) {
  return load(std::string(yaml), {std::string(name), full_path(folder)}, "");
}

std::string without_secrets(const Config& config, std::string message) {
  return config.environment->conceal(std::move(message));
}

}  // namespace twostep::config
