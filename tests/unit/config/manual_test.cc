#include <set>
#include <sstream>

#include <yaml-cpp/yaml.h>

#include "config/effective.h"
#include "config/site.h"

namespace twostep::config {
namespace {

using Keys = std::set<std::string>;

/// Each stretch of `text` between `open` and the next `close`.
std::vector<std::string> between(std::string_view text, std::string_view open, std::string_view close) {
  std::vector<std::string> found;
  for (size_t start = 0; (start = text.find(open)) != std::string_view::npos;) {
    text.remove_prefix(start + open.size());
    found.emplace_back(text.substr(0, text.find(close)));
    text.remove_prefix(std::min(found.back().size() + close.size(), text.size()));
  }
  return found;
}

class Manual : public Site {
 protected:
  /// Learns the keys of every map below `node` from the loader's answer to an unknown one.
  void discover(const YAML::Node& root, YAML::Node node, const std::string& name, Keys& keys) const {
    if (node.IsSequence()) {
      for (const YAML::Node& item : node) discover(root, item, name, keys);
    }
    if (!node.IsMap()) return;
    node["zzzzzz"] = 0;
    const auto lists = between(joined(load(YAML::Dump(root)).errors), "the keys here are ", "\n");
    node.remove("zzzzzz");
    std::istringstream words(lists.empty() ? "" : lists[0]);
    for (std::string word; words >> word;) {
      if (word != "or") keys.insert((name.empty() ? "" : name + ".") + word.substr(0, word.find(',')));
    }
    for (const auto& entry : node)
      discover(root, entry.second, lists.empty() ? name : entry.first.Scalar(), keys);
  }

  const std::string page_ = source_file("docs/configuration.md");
};

TEST_F(Manual, ListsExactlyTheKeysThatTheLoaderTakes) {
  Keys known;
  const YAML::Node full = YAML::Load(source_file("config/full.yaml"));
  discover(full, full, "", known);

  Keys documented;
  for (const std::string& cell : between(page_, "\n| `", " |")) {
    for (const std::string& key : between("`" + cell, "`", "`")) {
      documented.insert(key);
      // A row for "log.level" also documents the top-level "log".
      if (const std::string parent = key.substr(0, key.find('.')); known.contains(parent))
        documented.insert(parent);
    }
  }
  std::vector<std::string> differences;
  std::ranges::set_symmetric_difference(known, documented, std::back_inserter(differences));
  EXPECT_EQ(joined(differences), "");
  EXPECT_TRUE(known.contains("health.interval"));
}

TEST_F(Manual, ItsExamplesLoadAndSpellOutTheDefaults) {
  const auto examples = between(page_, "```yaml\n", "```");
  ASSERT_EQ(examples.size(), 2U);
  const auto tls_of = [&](const std::string& yaml) {
    return between(effective_yaml(*valid(yaml)), "\ntls:", "\nupstreams:").at(0);
  };
  EXPECT_EQ(tls_of(examples[0]), tls_of(examples[1]));
}

TEST_F(Manual, EveryExampleFileIsLinkedLoadsAndPrintsToAFixedPoint) {
  size_t count = 0;
  for (const auto& file : std::filesystem::directory_iterator(TWOSTEP_SOURCE_DIR "/config")) {
    const std::string path = "config/" + file.path().filename().string();
    EXPECT_NE(page_.find("(../" + path + ")"), std::string::npos) << path;
    const std::string printed = effective_yaml(*valid(source_file(path)));
    const Loaded elsewhere = load_text(printed, "/", path);
    ASSERT_TRUE(elsewhere.config) << joined(elsewhere.errors) << printed;
    EXPECT_EQ(effective_yaml(*elsewhere.config), printed);
    ++count;
  }
  EXPECT_GE(count, 7U);
}

TEST_F(Manual, ThePrintedFormKeepsEveryKeyOfTheFullExample) {
  const std::string example = source_file("config/full.yaml");
  const std::function<void(const YAML::Node&, const YAML::Node&)> compare = [&](const auto& written,
                                                                                const auto& printed) {
    if (written.IsSequence() && printed.IsSequence()) {
      for (size_t i = 0; i < written.size(); ++i) compare(written[i], printed[i]);
    }
    if (!written.IsMap()) return;
    for (const auto& entry : written) {
      ASSERT_TRUE(printed[entry.first.Scalar()]) << entry.first.Scalar();
      compare(entry.second, printed[entry.first.Scalar()]);
    }
  };
  compare(YAML::Load(example), YAML::Load(effective_yaml(*valid(example))));
}

}  // namespace
}  // namespace twostep::config
