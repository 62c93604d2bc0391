#include "config/yaml/document.h"

#include <algorithm>
#include <sstream>
#include <unordered_map>

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include "base/text.h"
#include "config/yaml/syntax.h"

namespace twostep::config {
namespace {

using Kind = YamlNode::Kind;

/// Empty documents around the real one are harmless, but yaml-cpp finds endless ones in a stray comma.
constexpr int kMaxDocuments = 8;

constexpr std::string_view kEnvTag = "!env";

Position position_of(size_t file, const YAML::Mark& mark) {
  return {file, std::max(mark.line, 0) + 1, std::max(mark.column, 0) + 1};
}

/// The only way to stop yaml-cpp from within a handler is to throw.
struct Refusal : YAML::ParserException {
  using ParserException::ParserException;
};

/// Builds nodes from the parser's events.
class Builder final : public YAML::EventHandler {
 public:
  Builder(const Source& source, std::deque<YamlNode>& nodes, const Document::Setting& setting)
      : source_(source),
        nodes_(nodes),
        file_(setting.file),
        errors_(setting.errors),
        environment_(setting.environment),
        total_(setting.total) {}

  const YamlNode* root() const { return root_; }

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (++documents_ > kMaxDocuments) throw YAML::ParserException(mark, "unexpected text");
    anchors_.clear();
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    close(open(mark, Kind::kNull, anchor));
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    const Open scalar = open(mark, Kind::kScalar, anchor);
    scalar.node->text = trim(text);
    if (tag == "!" && scalar.node->text != text) scalar.node->untrimmed = text;
    scalar.node->quoted = tag != "?";
    if (tag == kEnvTag) {
      substitute(*scalar.node);
    } else {
      check_tag(*scalar.node, tag);
    }
    weigh(mark, {.bytes = std::max(text.size(), scalar.node->text.size())});
    if (const auto fault = character_fault(scalar.node->text, scalar.node->quoted))
      reject(*scalar.node, *fault);
    close(scalar);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw Refusal(mark, "this alias is inside its own anchor; move it out");
    weigh(mark, found->second.weight);
    attach(found->second.node);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    descend(mark, Kind::kList, tag, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    descend(mark, Kind::kMap, tag, anchor);
  }
  void OnSequenceEnd() override { ascend(); }
  void OnMapEnd() override {
    pair_up(*path_.back().node);
    ascend();
  }

 private:
  struct Open {
    YamlNode* node;
    YAML::anchor_t anchor;
    Weight before;
  };
  struct Anchored {
    const YamlNode* node;
    Weight weight;
  };

  Open open(const YAML::Mark& mark, Kind kind, YAML::anchor_t anchor) {
    if (path_.empty() && kind != Kind::kNull && root_ != nullptr && root_->kind != Kind::kNull) {
      throw Refusal(mark,
                    "a second YAML document starts here; remove the --- line, or indent the file evenly");
    }
    const Open opened{&nodes_.emplace_back(YamlNode{.kind = kind, .at = position_of(file_, mark)}), anchor,
                      total_};
    weigh(mark, {.values = 1});
    return opened;
  }

  void close(const Open& opened) {
    if (opened.anchor != YAML::NullAnchor) {
      anchors_[opened.anchor] = {opened.node,
                                 {total_.values - opened.before.values, total_.bytes - opened.before.bytes}};
    }
    attach(opened.node);
  }

  void attach(const YamlNode* node) {
    if (!path_.empty()) {
      path_.back().node->items.push_back(node);
    } else if (root_ == nullptr || root_->kind == Kind::kNull) {
      root_ = node;
    }
  }

  void descend(const YAML::Mark& mark, Kind kind, const std::string& tag, YAML::anchor_t anchor) {
    if (path_.size() == kMaxNesting) throw Refusal(mark, too_deep());
    path_.push_back(open(mark, kind, anchor));
    check_tag(*path_.back().node, tag);
  }

  void ascend() {
    const Open done = path_.back();
    path_.pop_back();
    close(done);
  }

  void weigh(const YAML::Mark& mark, Weight more) {
    total_.values += more.values;
    total_.bytes += more.bytes;
    if (total_.values > kMaxValues || total_.bytes > kMaxFileSize) throw Refusal(mark, too_large());
  }

  void reject(YamlNode& node, std::string message) {
    errors_.add(node.at, std::move(message));
    node.kind = Kind::kBroken;
  }

  /// The value is text, as if it had been quoted, and the parser never sees it.
  void substitute(YamlNode& scalar) {
    const auto variable = environment_.read(scalar.text, scalar.at);
    if (!variable) return reject(scalar, variable.error());
    scalar.variable = *variable;
    scalar.text = scalar.variable->value();
  }

  /// An unquoted `!aNULL` is a tag, which would otherwise vanish without a word.
  void check_tag(YamlNode& node, std::string_view tag) {
    if (tag.empty() || tag == "?" || tag == "!" || tag.starts_with("tag:yaml.org,2002:")) return;
    if (equals_ignoring_case(tag, kEnvTag))
      return reject(node, "write !env in lower case and with one name, as in !env API_TOKEN");
    reject(node, fmt::format("YAML reads {} as a tag; put the value in quotes", quote(tag)));
  }

  /// Turns a map's alternating keys and values into entries. Its own keys win over merged ones.
  void pair_up(YamlNode& map) {
    const std::vector<const YamlNode*> items = std::exchange(map.items, {});
    std::unordered_map<std::string_view, const YamlNode*> seen;
    const YamlNode* merged = nullptr;
    for (size_t i = 0; i + 1 < items.size(); i += 2) {
      const YamlNode& key = *items[i];
      if (key.kind == Kind::kBroken) continue;
      if (key.kind != Kind::kScalar)
        return reject(map, source_.explain(key.at, "a key must be a plain word"));
      if (const auto [first, added] = seen.emplace(key.text, &key); !added) {
        errors_.add(key.at, fmt::format("duplicate key {}, first given on line {}; keep one of them",
                                        quote(key.text), first->second->at.line));
      } else if (key.text == "<<" && !key.quoted) {
        merged = items[i + 1];
      } else {
        if (key.variable != nullptr) key.variable->is_key = true;
        map.entries.push_back({&key, items[i + 1]});
      }
    }
    if (merged == nullptr) return;
    for (const YamlNode* other : merged->kind == Kind::kList ? merged->items : std::vector{merged}) {
      if (other->kind != Kind::kMap)
        return reject(map, "<< merges only maps; write <<: *name or <<: [*a, *b]");
      for (const YamlNode::Entry& entry : other->entries) {
        if (seen.emplace(entry.key->text, entry.key).second) map.entries.push_back(entry);
      }
    }
  }

  const Source& source_;
  std::deque<YamlNode>& nodes_;
  size_t file_;
  Messages& errors_;
  Environment& environment_;
  Weight& total_;
  std::vector<Open> path_;
  std::unordered_map<YAML::anchor_t, Anchored> anchors_;
  const YamlNode* root_ = nullptr;
  int documents_ = 0;
};

}  // namespace

const YamlNode::Entry* YamlNode::find(std::string_view key) const {
  const auto found =
      std::ranges::find_if(entries, [&](const Entry& entry) { return entry.key->text == key; });
  return kind == Kind::kMap && found != entries.end() ? &*found : nullptr;
}

Document::Document(std::string_view yaml, const Setting& setting) {
  Messages& errors = setting.errors;
  const Source source(yaml);
  if (!source.screen(setting.file, errors)) return;
  Builder builder(source, nodes_, setting);
  try {
    std::istringstream stream{std::string(source.for_parser())};
    for (YAML::Parser parser(stream); parser.HandleNextDocument(builder);) {
    }
    root_ = builder.root() != nullptr ? builder.root() : &nodes_.emplace_back();
  } catch (const Refusal& refusal) {
    errors.add(position_of(setting.file, refusal.mark), refusal.msg);
  } catch (const YAML::Exception& error) {
    // The end of the file says nothing of where an unclosed quote began.
    const bool unclosed = error.msg == YAML::ErrorMsg::EOF_IN_SCALAR && !nodes_.empty();
    const Position at = unclosed ? nodes_.back().at : position_of(setting.file, error.mark);
    errors.add(at, source.explain(at, error.msg));
  }
}

}  // namespace twostep::config
