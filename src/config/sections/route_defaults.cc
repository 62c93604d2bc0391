#include "config/sections/route_defaults.h"

#include <algorithm>

#include "http/headers.h"

namespace twostep::config {
namespace {

/// Whether a header is named by any of the rules, each of which is a map or a list of names.
bool mentions_header(const YamlNode& rules, std::string_view name) {
  const auto is_it = [name](const YamlNode* node) { return http::same_name(node->text, name); };
  return std::ranges::any_of(rules.entries, [&](const YamlNode::Entry& rule) {
    return std::ranges::any_of(rule.value->items, is_it) ||
           std::ranges::any_of(rule.value->entries, is_it, &YamlNode::Entry::key);
  });
}

}  // namespace

const std::initializer_list<std::string_view> RouteDefaults::kRefusedKeys = {
    "host", "path", "path_prefix", "methods", "upstream", "redirect", "respond"};

RouteDefaults::RouteDefaults(const Value& value) {
  if (value.is(YamlNode::Kind::kMap)) keys_ = value.entries();
  std::erase_if(keys_, [](const Value& entry) { return std::ranges::count(kRefusedKeys, entry.key()) != 0; });
}

void RouteDefaults::apply_to(Section& route) {
  for (const Value& inherited : keys_) {
    const bool merges = inherited.key() == "request_headers" || inherited.key() == "response_headers";
    route.inherit(inherited,
                  [&](const Value& own) { return merges ? merge_header_rules(own, inherited) : own; });
  }
}

Value RouteDefaults::merge_header_rules(const Value& own, const Value& inherited) {
  if (!own.is(YamlNode::Kind::kMap)) return own;
  const auto is_overridden = [&](const YamlNode* name) { return mentions_header(*own.node(), name->text); };
  YamlNode& rules = merged_.emplace_back(*own.node());
  for (const auto& [key, names] : inherited.node()->entries) {
    YamlNode& kept = merged_.emplace_back(*names);
    std::erase_if(kept.items, is_overridden);
    std::erase_if(kept.entries, [&](const YamlNode::Entry& entry) { return is_overridden(entry.key); });

    const auto same =
        std::ranges::find(rules.entries, key->text, [](const auto& rule) { return rule.key->text; });
    if (same == rules.entries.end()) {
      rules.entries.push_back({key, &kept});
    } else if (Value(own.reading(), key->text, same->value, same->key->at).is_off()) {
      rules.entries.erase(same);
    } else if (same->value->kind == kept.kind) {
      kept.items.insert(kept.items.end(), same->value->items.begin(), same->value->items.end());
      kept.entries.insert(kept.entries.end(), same->value->entries.begin(), same->value->entries.end());
      same->value = &kept;
    } else if (same->value->kind == YamlNode::Kind::kNull) {
      same->value = &kept;
    }
  }
  return {own.reading(), own.key(), &rules, own.at()};
}

}  // namespace twostep::config
