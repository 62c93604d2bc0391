#include <filesystem>
#include <map>
#include <regex>
#include <set>
#include <sstream>

#include <fmt/format.h>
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

/// The words of "a, b or c".
Keys alternatives_in(const std::string& list) {
  Keys found;
  std::istringstream words(list);
  for (std::string word; words >> word;) {
    if (word != "or") found.insert(word.substr(0, word.find(',')));
  }
  return found;
}

/// A copy in which no two places share a node through an alias.
YAML::Node expanded(const YAML::Node& node) {
  if (node.IsScalar()) return YAML::Node(node.Scalar());
  YAML::Node copy(node.Type());
  for (const auto& child : node) {
    if (node.IsMap()) {
      copy[child.first.Scalar()] = expanded(child.second);
    } else {
      copy.push_back(expanded(child));
    }
  }
  return copy;
}

/// Whether `node` is a scalar or a list with no map in it.
bool is_leaf(const YAML::Node& node) {
  if (!node.IsSequence()) return !node.IsMap();
  return std::none_of(node.begin(), node.end(), [](const YAML::Node& item) { return item.IsMap(); });
}

/// A leaf as one line. Lists take the form of a cipher string, which is how the printer writes some.
std::string line_of(const YAML::Node& leaf, std::string_view separator = ":") {
  if (leaf.IsScalar()) return leaf.Scalar();
  if (!leaf.IsSequence()) return YAML::Dump(leaf);
  std::vector<std::string> items;
  for (const YAML::Node& item : leaf)
    items.push_back(item.IsScalar() ? item.Scalar() : "[" + line_of(item, "|") + "]");
  return fmt::format("{}", fmt::join(items, separator));
}

/// The keys and list indices that lead to a node.
using Place = std::vector<std::string>;

std::optional<YAML::Node> node_at(const YAML::Node& node, std::span<const std::string> place) {
  if (!node) return std::nullopt;
  if (place.empty()) return node;
  if (node.IsScalar()) return std::nullopt;
  return node_at(node.IsMap() ? node[place[0]] : node[std::stoul(place[0])], place.subspan(1));
}

/// Values that might be valid in place of `leaf`, likeliest first.
std::vector<YAML::Node> other_values(const YAML::Node& leaf) {
  static const std::multimap<std::string, std::string> kOtherWords = {
      {"true", "false"},        {"false", "true"},      {"auto", "3"},       {"auto", "boringssl"},
      {"nobody", "root"},       {"1.2", "1.3"},         {"1.3", "1.2"},      {"native", "boringssl"},
      {"boringssl", "native"},  {"dynamic", "stepped"}, {"stepped", "1400"}, {"optional", "required"},
      {"required", "optional"}, {"http", "tcp"},        {"http2", "http1"},  {"v2", "v1"},
      {"info", "debug"},        {"json", "text"},       {"app", "api"},      {"api", "app"},
      {"database", "app"},      {"301", "302"},         {"503", "200"},      {"4", "5"},
      {"aes", "chacha"},        {"chacha", "aes"}};
  std::vector<YAML::Node> values;
  if (leaf.IsSequence() && leaf.size() > 1) {
    values.push_back(expanded(leaf));
    values.back().remove(leaf.size() - 1);
  } else if (leaf.IsSequence()) {
    for (const YAML::Node& item : other_values(leaf[0])) values.emplace_back(std::vector{item});
  } else {
    const std::string& text = leaf.Scalar();
    for (auto [word, end] = kOtherWords.equal_range(text); word != end; ++word)
      values.emplace_back(word->second);
    const std::string renumbered =
        std::regex_replace(text, std::regex("[0-9]+"), "7", std::regex_constants::format_first_only);
    for (const std::string& other : {renumbered, text + "x", "link/" + text, "q" + text.substr(1)}) {
      if (other != text) values.emplace_back(other);
    }
  }
  return values;
}

/// Learns what the loader takes from its answers to altered copies of config/full.yaml.
class Manual : public Site {
 protected:
  /// Keys go by full path, such as "listeners(tcp).routes.allow" or "upstreams.*.health.path".
  struct Survey {
    Keys taken;
    std::multimap<std::string, Place> written;
  };

  /// It takes hundreds of loads, so the tests share one.
  const Survey& survey() const {
    static Survey found;
    if (found.written.empty()) visit(full_, {}, "", found);
    return found;
  }

  YAML::Node full_with(const Place& place, const YAML::Node& value) const {
    const YAML::Node root = expanded(full_);
    node_at(root, place).value() = expanded(value);
    return root;
  }

  /// The printed form of the example with `value` at `place`, less the neighbours that this leaves without
  /// effect. Nothing if the loader refuses the value.
  std::optional<YAML::Node> printed_with(const Place& place, const YAML::Node& value) const {
    const YAML::Node root = full_with(place, value);
    YAML::Node parent = node_at(root, std::span(place).first(place.size() - 1)).value();
    Loaded loaded = load(YAML::Dump(root));
    const Keys refused = without_effect(loaded);
    for (const std::string& key : refused) parent.remove(key);
    if (!refused.empty()) loaded = load(YAML::Dump(root));
    if (!loaded.config) return std::nullopt;
    return YAML::Load(effective_yaml(*loaded.config));
  }

  /// What is printed at `place`, with paths made relative again.
  std::optional<std::string> line_at(const YAML::Node& printed, const Place& place) const {
    const auto leaf = node_at(printed, place);
    if (!leaf) return std::nullopt;
    const std::string line = line_of(*leaf);
    const std::string prefix = folder_ / "";
    return line.starts_with(prefix) ? line.substr(prefix.size()) : line;
  }

  const std::string page_ = source_file("docs/configuration.md");
  const YAML::Node full_ = expanded(YAML::Load(source_file("config/full.yaml")));

 private:
  static Keys without_effect(const Loaded& loaded) {
    Keys keys;
    for (const std::string& error : loaded.errors) {
      if (error.find(" has no effect ") != std::string::npos) keys.insert(between(error, ": ", " ").at(0));
    }
    return keys;
  }

  /// The keys that the loader lists in answer to an unknown one, less those that it refuses there. A leaf is
  /// asked too, because a value such as `off` or `[]` may stand for maps.
  Keys keys_taken(const YAML::Node& node, const Place& place) const {
    const auto answer_to = [&](const std::string& key) {
      YAML::Node map = node.IsMap() ? expanded(node) : YAML::Node(YAML::NodeType::Map);
      map[key] = 0;
      return load(YAML::Dump(full_with(place, node.IsSequence() ? YAML::Node(std::vector{map}) : map)));
    };
    const auto lists = between(joined(answer_to("zzzzzz").errors), "the keys here are ", "\n");
    Keys keys = lists.empty() ? Keys() : alternatives_in(lists[0]);
    std::erase_if(keys, [&](const std::string& key) {
      const bool is_written = node.IsMap() && node[key];
      return !is_written && without_effect(answer_to(key)).contains(key);
    });
    return keys;
  }

  void visit(const YAML::Node& node, const Place& place, std::string path, Survey& found) const {
    const auto below = [&](const std::string& step) {
      Place longer = place;
      longer.push_back(step);
      return longer;
    };
    if (node.IsSequence() && !is_leaf(node)) {
      for (size_t i = 0; i < node.size(); ++i) visit(node[i], below(std::to_string(i)), path, found);
      return;
    }
    if (path == "listeners") path += "(" + node["mode"].as<std::string>("http") + ")";
    if (!path.empty()) path += '.';
    const Keys keys = keys_taken(node, place);
    for (const std::string& key : keys) found.taken.insert(path + key);
    if (!node.IsMap()) return;
    for (const auto& entry : node) {
      const std::string& key = entry.first.Scalar();
      const std::string child = path + (keys.empty() ? "*" : key);  // The operator names these.
      found.written.emplace(child, below(key));
      // Its keys are a route's, and are printed in the routes.
      if (key != "route_defaults") visit(entry.second, below(key), child, found);
    }
  }
};

TEST_F(Manual, ListsExactlyTheKeysThatTheLoaderTakes) {
  Keys known;
  for (const std::string& path : survey().taken) {
    // The manual names a key by its parent alone.
    const std::string plain = std::regex_replace(path, std::regex(R"(\(\w+\)|\.\*)"), "");
    known.insert(std::regex_replace(plain, std::regex(R"(.*\.(\w+\.\w+))"), "$1"));
  }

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
  for (const auto& file : std::filesystem::recursive_directory_iterator(TWOSTEP_SOURCE_DIR "/config")) {
    if (file.is_directory()) continue;
    const std::string path = file.path().lexically_relative(TWOSTEP_SOURCE_DIR).string();
    EXPECT_NE(page_.find("(../" + path + ")"), std::string::npos) << path;
    const std::string printed = effective_yaml(*valid(source_file(path)));
    const Loaded elsewhere = load_text(printed, "/", path);
    ASSERT_TRUE(elsewhere.config) << joined(elsewhere.errors) << printed;
    EXPECT_EQ(effective_yaml(*elsewhere.config), printed);
    ++count;
  }
  EXPECT_GE(count, 7U);
}

TEST_F(Manual, TheFullExampleHasEveryKeyInEveryPlace) {
  const Survey& found = survey();
  for (const std::string& path : found.taken)
    EXPECT_TRUE(found.written.contains(path)) << "add " << path << " to config/full.yaml";

  const std::string modes = joined(load(file_with({.listener = "mode: zzzzzz"})).errors);
  for (const std::string& mode : alternatives_in(between(modes, "; write ", "\n").at(0)))
    EXPECT_TRUE(found.taken.contains("listeners(" + mode + ").address")) << "add a listener in mode " << mode;
}

TEST_F(Manual, EveryKeyIsPrintedWithTheValueThatWasWritten) {
  std::filesystem::create_directory_symlink(".", folder_ / "link");  // A second path to each file.
  const YAML::Node printed = YAML::Load(effective_yaml(*valid(YAML::Dump(full_))));
  for (const auto& [path, place] : survey().written) {
    SCOPED_TRACE(path);
    const YAML::Node written = node_at(full_, place).value();
    if (!is_leaf(written) || path == "include") continue;  // What is included is printed in its place.
    if (line_of(written) != "auto") {
      EXPECT_EQ(line_at(printed, place), line_of(written));
    }
    // The example has every mode already, and no listener's keys suit another. Terms can only be accepted.
    if (path.ends_with(").mode") || path.ends_with(".accept_terms")) continue;

    // A second value exposes a printer that prints a constant, or the value of another key.
    const auto loads_and_is_checked = [&, &at = place](const YAML::Node& other) {
      const auto reprinted = printed_with(at, other);
      if (!reprinted) return false;
      const std::string expected = line_of(other);
      // A flag may be left out while it has its default.
      const bool is_flag = expected == "true" || expected == "false";
      EXPECT_EQ(line_at(*reprinted, at).value_or(is_flag ? expected : "(not printed)"), expected);
      return true;
    };
    EXPECT_TRUE(std::ranges::any_of(other_values(written), loads_and_is_checked))
        << "teach other_values() a second valid value";
  }
}

}  // namespace
}  // namespace twostep::config
