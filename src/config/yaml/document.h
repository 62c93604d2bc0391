#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "config/diagnostics.h"
#include "config/yaml/environment.h"

namespace twostep::config {

/// The size and the number of values of all files together are limited, both as written and with aliases
/// expanded.
inline constexpr size_t kMaxFileSize = 16 << 20;
inline constexpr size_t kMaxValues = 1'000'000;
inline constexpr size_t kMaxNesting = 32;

/// A YAML value. An alias is a second pointer to its node.
struct YamlNode {
  /// `kBroken` stands for what has already been reported as an error.
  enum class Kind : uint8_t { kNull, kScalar, kList, kMap, kBroken };

  struct Entry {
    const YamlNode* key;  // A scalar.
    const YamlNode* value;
  };

  /// Null if this is no map, or lacks that key.
  const Entry* find(std::string_view key) const;

  Kind kind = Kind::kNull;
  bool quoted = false;
  Position at;
  std::string text;       // Trimmed UTF-8.
  std::string untrimmed;  // Empty unless it differs.
  std::vector<const YamlNode*> items;
  std::vector<Entry> entries;       // With distinct keys, and `<<` applied.
  EnvVariable* variable = nullptr;  // What a scalar written as `!env` came from.
};

/// What nodes amount to with their aliases expanded.
struct Weight {
  size_t values = 0;
  size_t bytes = 0;
};

/// One YAML document. yaml-cpp's own tree will not do: it keeps duplicate keys, ignores `<<` and
/// puts no limit on aliases.
class Document {
 public:
  /// A document's place among the files of a configuration.
  struct Setting {
    size_t file;
    Messages& errors;
    Environment& environment;
    Weight& total;
  };

  Document(std::string_view yaml, const Setting& setting);

  /// Null if the text could not be read to its end.
  const YamlNode* root() const { return root_; }

 private:
  std::deque<YamlNode> nodes_;
  const YamlNode* root_ = nullptr;
};

}  // namespace twostep::config
