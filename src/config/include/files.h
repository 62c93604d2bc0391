#pragma once

#include <sys/types.h>

#include <deque>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "config/reader.h"

namespace twostep::config {

/// Which files `include` may name.
enum class Reach : uint8_t { kAnywhere, kOwnFolder };

/// Finds and parses the files of one configuration. Their nodes live as long as this.
class FileSet {
 public:
  FileSet(Reading& reading, Reach reach) : reading_(reading), reach_(reach) {}

  /// The main file's root, and then those of all that it includes, each before those that it includes in
  /// turn. Empty if any could not be read to its end. `path` is empty for text that is in no file.
  std::vector<const YamlNode*> read(File main, const std::string& path, std::string yaml);

 private:
  /// The same under any link.
  using Identity = std::pair<dev_t, ino_t>;

  void parse(File file, std::string yaml, Identity identity);
  void follow(const Value& entry);
  void add(const Value& entry, const std::string& path, bool matched);

  Reading& reading_;
  Reach reach_;
  std::deque<std::string> texts_;
  std::deque<Document> documents_;
  Weight total_;
  size_t bytes_ = 0;
  std::set<Identity> known_;
  std::vector<Identity> open_;  // From the main file down to the one that is being read.
  bool whole_ = true;
};

}  // namespace twostep::config
