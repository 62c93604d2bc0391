#include "config/include/merge.h"

#include <algorithm>
#include <unordered_map>

#include "base/text.h"
#include "config/scalars.h"
#include "config/sections/sections.h"

namespace twostep::config {
namespace {

/// A `listeners` entry of the main file, as included files can name it.
struct Target {
  size_t index = 0;
  std::string_view name;
  std::optional<ListenAddress> address;
  bool takes_routes = true;
};

std::optional<ListenAddress> listen_address_in(const Value& value, std::string_view text) {
  const auto address = ListenAddress::parse(resolve_socket_path(value, text));
  return address ? std::optional(*address) : std::nullopt;
}

/// Where the main file is faulty, nothing is added, and its readers report the fault.
class Merger {
 public:
  Merger(Reading& reading, const YamlNode& main) : reading_(reading), root_(own(&main)) {
    const YamlNode::Entry* listeners = main.find("listeners");
    if (listeners == nullptr) return;
    for (const YamlNode* listener : listeners->value->items) {
      const auto scalar = [&](std::string_view key) {
        const YamlNode::Entry* entry = listener->find(key);
        return entry != nullptr ? std::string_view(entry->value->text) : "";
      };
      targets_.push_back({.index = targets_.size(),
                          .name = scalar("name").empty() ? scalar("address") : scalar("name"),
                          .address = listen_address_in(Value(reading, "", listener, {}), scalar("address")),
                          .takes_routes = !equals_ignoring_case(scalar("mode"), "redirect")});
    }
  }

  void add_file(const YamlNode* root) {
    const Value file(reading_, "an included file", root, root->at);
    Section section(file);
    section.ignore("x-");
    section["include"];  // It has been followed.
    add_upstreams(section["upstreams"]);
    add_tls(root_, section["tls"]);
    add_bare_routes(section["routes"]);
    const Value listeners = section["listeners"];
    const bool by_key = listeners.is(YamlNode::Kind::kMap);
    for (const Value& entry : by_key ? listeners.entries() : listeners.maps("{name: https, routes: [...]}"))
      add_to_listener(entry, by_key);
  }

  /// A listener that had no certificates of its own keeps the top level's, from whichever file.
  const YamlNode* finish() {
    const YamlNode::Entry* tls = root_.find("tls");
    const YamlNode::Entry* shared = tls != nullptr ? tls->value->find("certificates") : nullptr;
    if (shared == nullptr) return &root_;
    for (YamlNode* list : inheriting_)
      list->items.insert(list->items.begin(), shared->value->items.begin(), shared->value->items.end());
    return &root_;
  }

 private:
  /// A node that may be changed. It is a copy, since aliases may share the original.
  YamlNode& own(const YamlNode* node) {
    if (const auto found = owned_.find(node); found != owned_.end()) return *found->second;
    YamlNode& copy = reading_.made_nodes.emplace_back(*node);
    owned_.emplace(&copy, &copy);
    return copy;
  }

  /// The value in `map` under the key of `addition`, made if it is missing or empty.
  YamlNode* child(YamlNode& map, const Value& addition, YamlNode::Kind kind) {
    const auto key_of = [](const YamlNode::Entry& entry) -> std::string_view { return entry.key->text; };
    auto entry = std::ranges::find(map.entries, addition.key(), key_of);
    if (entry == map.entries.end()) {
      const YamlNode& key = reading_.made_nodes.emplace_back(YamlNode{
          .kind = YamlNode::Kind::kScalar, .at = addition.at(), .text = std::string(addition.key())});
      entry = map.entries.insert(entry, {&key, &reading_.made_nodes.emplace_back(YamlNode{.at = key.at})});
    }
    YamlNode& node = own(entry->value);
    entry->value = &node;
    if (node.kind == YamlNode::Kind::kNull) node.kind = kind;
    return node.kind == kind ? &node : nullptr;
  }

  YamlNode* append(YamlNode& map, const Value& list, const std::vector<Value>& items) {
    YamlNode* target = items.empty() ? nullptr : child(map, list, YamlNode::Kind::kList);
    if (target == nullptr) return nullptr;
    for (const Value& item : items) target->items.push_back(item.node());
    return target;
  }

  void add_routes(YamlNode& listener, const Value& routes) {
    append(listener, routes, routes.maps("{host: example.com, upstream: app}"));
  }

  void add_upstreams(const Value& upstreams) {
    YamlNode* target = upstreams.entries().empty() ? nullptr : child(root_, upstreams, YamlNode::Kind::kMap);
    if (target == nullptr) return;
    if (upstream_places_.empty()) {
      for (const auto& [key, value] : target->entries) upstream_places_.emplace(key->text, key->at);
    }
    for (const YamlNode::Entry& entry : upstreams.node()->entries) {
      if (const auto [first, added] = upstream_places_.emplace(entry.key->text, entry.key->at); added) {
        target->entries.push_back(entry);
      } else {
        const Value name(reading_, "upstreams", entry.key, entry.key->at);
        name.error("the upstream {} is already defined on {}; rename one of them", quote(entry.key->text),
                   name.line_of(first->second));
      }
    }
  }

  /// `owner` is the root or a listener.
  void add_tls(YamlNode& owner, const Value& tls) {
    Section section(tls);
    const Value certificates = section["certificates"];
    const Value acme = section["acme"];
    YamlNode* target = certificates || acme ? child(owner, tls, YamlNode::Kind::kMap) : nullptr;
    if (target == nullptr) return;
    const bool inherits = &owner != &root_ && target->find("certificates") == nullptr;
    YamlNode* list =
        append(*target, certificates, certificates.maps("{cert: fullchain.pem, key: privkey.pem}"));
    if (list != nullptr && inherits) inheriting_.push_back(list);
    if (acme) add_acme_names(*target, acme);
  }

  void add_acme_names(YamlNode& tls, const Value& acme) {
    Section section(acme);
    const Value names = section.require("names", "[example.com]");
    YamlNode* target = tls.find("acme") != nullptr ? child(tls, acme, YamlNode::Kind::kMap) : nullptr;
    if (target == nullptr) {
      return acme.error(
          "the main file has no acme section here to add names to; write acme: {{accept_terms: true}} there");
    }
    // Names may be written as one line.
    for (auto& [key, value] : target->entries) {
      if (key->text != "names" || value->kind != YamlNode::Kind::kScalar) continue;
      value = &reading_.made_nodes.emplace_back(
          YamlNode{.kind = YamlNode::Kind::kList, .at = value->at, .items = {value}});
    }
    append(*target, names, names.is(YamlNode::Kind::kScalar) ? std::vector{names} : names.items());
  }

  void add_bare_routes(const Value& routes) {
    if (!routes || targets_.empty()) return;
    if (std::ranges::count(targets_, true, &Target::takes_routes) != 1) {
      return routes.error(
          "say which listener these routes are for; write listeners: [{{name: NAME, routes: [...]}}]");
    }
    add_routes(listener_node(*std::ranges::find(targets_, true, &Target::takes_routes)), routes);
  }

  void add_to_listener(const Value& entry, bool by_key) {
    Section section(entry);
    const Value name = section["name"];
    const Value address = section["address"];
    const Value routes = section["routes"];
    const Value tls = section["tls"];
    if (targets_.empty() || !entry.is(YamlNode::Kind::kMap)) return;
    if (!by_key && !name && !address)
      return entry.error("say which listener of the main file this adds to; give its name or its address");

    std::vector<Target> fitting = targets_;
    if (by_key && !narrow(fitting, entry, entry.key())) return;
    for (const Value& value : {name, address}) {
      if (const auto text = value.text(); value && (!text || !narrow(fitting, value, *text))) return;
    }
    if (fitting.size() > 1)
      return entry.error("several listeners fit this; give the one that is meant a name, and use that");
    YamlNode& listener = listener_node(fitting.front());
    add_routes(listener, routes);
    add_tls(listener, tls);
  }

  /// Keeps those that have `text` as their name or address. If that leaves none, it is an error.
  bool narrow(std::vector<Target>& fitting, const Value& value, std::string_view text) const {
    const std::optional<ListenAddress> address = listen_address_in(value, text);
    std::erase_if(fitting, [&](const Target& target) {
      return target.name != text && (!address || target.address != address);
    });
    if (!fitting.empty()) return true;
    std::vector<std::string_view> names;
    names.reserve(targets_.size());
    for (const Target& target : targets_) names.push_back(target.name);
    value.error("no listener of the main file fits {}; define it there, or write {}", quote(text),
                alternatives(names));
    return false;
  }

  YamlNode& listener_node(const Target& target) {
    YamlNode* list = child(root_, Value(reading_, "listeners", nullptr, {}), YamlNode::Kind::kList);
    YamlNode& listener = own(list->items[target.index]);
    list->items[target.index] = &listener;
    return listener;
  }

  Reading& reading_;
  std::unordered_map<const YamlNode*, YamlNode*> owned_;
  YamlNode& root_;
  std::vector<Target> targets_;
  std::unordered_map<std::string_view, Position> upstream_places_;
  std::vector<YamlNode*> inheriting_;  // Listeners' lists of certificates.
};

}  // namespace

const YamlNode* merge_includes(Reading& reading, const YamlNode* main,
                               std::span<const YamlNode* const> included) {
  if (included.empty()) return main;
  Merger merger(reading, *main);
  for (const YamlNode* root : included) merger.add_file(root);
  return merger.finish();
}

}  // namespace twostep::config
