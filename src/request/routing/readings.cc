#include "request/routing/readings.h"

#include <algorithm>

#include "request/routing/path.h"

namespace twostep::request {
namespace {

// Ordinary paths take a step or two for each segment.
constexpr size_t kMostSteps = 4096;

/// How specific a group of routes is.
struct Rank {
  size_t depth = 0;
  bool exact = false;

  auto operator<=>(const Rank&) const = default;
};

}  // namespace

/// Follows all readings of one path down the tree at once.
class ReadingTree::Walk {
 public:
  Walk(const Node& root, std::string_view mount, std::string_view path) : entered_{&root} {
    if (root.children.empty() && std::ranges::none_of(root.groups, &RouteGroup::is_exact)) return;
    Places places = read_path({{&root}}, mount);
    for (Place& place : places) place.leading_slashes = 1;
    note_ends(read_path(std::move(places), path));
  }

  bool gave_up() const { return steps_ > kMostSteps; }

  /// The nodes that any reading passed.
  const std::vector<const Node*>& entered() const { return entered_; }

  /// Whether some reading has nothing after that node, but perhaps a slash.
  bool ends_at(const Node& node) const { return std::ranges::count(ends_, &node) != 0; }

  /// The least depth that any reading climbed back to.
  size_t highest_return() const { return highest_return_; }

 private:
  /// Where one reading stands: `beyond` segments below `node`, outside the tree.
  struct Place {
    const Node* node = nullptr;
    size_t beyond = 0;
    uint8_t leading_slashes = 1;  // Zero once a name has been read. After two, a name may be a host.
  };
  using Places = std::vector<Place>;

  /// Only dots lead back into the tree.
  static bool can_move(const Places& places, std::string_view rest) {
    return std::ranges::any_of(places, [](const Place& place) { return place.beyond == 0; }) ||
           rest.find_first_of("%.") != std::string_view::npos;
  }

  /// Since climbing is optional, the nearer of two places below a node reaches all that the other does.
  static void merge(Places& places, const Place& place) {
    const auto known = std::ranges::find(places, place.node, &Place::node);
    if (known == places.end()) return places.push_back(place);
    known->beyond = std::min(known->beyond, place.beyond);
    known->leading_slashes = std::max(known->leading_slashes, place.leading_slashes);
  }

  void note_ends(const Places& places) {
    for (const Place& place : places) {
      if (place.beyond == 0 && !ends_at(*place.node)) ends_.push_back(place.node);
    }
  }

  Places read_path(Places places, std::string_view path) {
    while (!path.empty() && !gave_up() && can_move(places, path)) {
      const std::string_view segment = path.substr(1, path.find('/', 1) - 1);
      path.remove_prefix(segment.size() + 1);
      places = read_segment(places, std::string(segment));
    }
    return places;
  }

  Places read_segment(const Places& from, std::string text) {
    Places to;
    for (int decodings = 0;; ++decodings) {
      read_pieces(from, text, "/", to);
      if (text.find('\\') != std::string::npos) read_pieces(from, text, "/\\", to);
      if (decodings == kMostDecodings || !decode_leniently(text)) return to;
    }
  }

  /// Reads a segment that may hold `separators` of its own.
  void read_pieces(Places places, std::string_view text, std::string_view separators, Places& to) {
    for (bool first = true; !gave_up(); first = false) {
      const std::string_view piece = text.substr(0, text.find_first_of(separators));
      const std::string_view name = without_parameters(piece);
      places = step(places, fold_segment(name), first);
      const bool last = piece.size() == text.size();
      // A backend may drop parameters before it decodes, and all the later pieces with them.
      if (last || name.size() != piece.size()) {
        for (const Place& place : places) merge(to, place);
      }
      // Or it may drop the whole rest of the path, as a query or after a NUL.
      if (name.size() != piece.size()) note_ends(places);
      if (last) return;
      text.remove_prefix(piece.size() + 1);
    }
  }

  Places step(const Places& from, const FoldedSegment& piece, bool starts_segment) {
    steps_ += from.size();
    Places to;
    for (const Place& place : from) {
      if (piece.name.empty()) {
        merge(to, {place.node, place.beyond, static_cast<uint8_t>(place.leading_slashes != 0 ? 2 : 0)});
        if (piece.may_climb) merge(to, climb(place));
      } else {
        if (place.leading_slashes == 2) merge(to, {place.node, 0, 0});
        merge(to, descend(place, piece.name, starts_segment));
      }
    }
    return to;
  }

  Place descend(const Place& place, const std::wstring& name, bool starts_segment) {
    if (place.beyond != 0) return {place.node, place.beyond + (starts_segment ? 1 : 0), 0};
    const auto child = place.node->children.find(name);
    if (child == place.node->children.end()) return {place.node, 1, 0};
    if (std::ranges::count(entered_, child->second.get()) == 0) entered_.push_back(child->second.get());
    return {child->second.get(), 0, 0};
  }

  Place climb(const Place& place) {
    if (place.beyond != 0) return {place.node, place.beyond - 1, 0};
    if (place.node->parent == nullptr) return place;
    highest_return_ = std::min(highest_return_, place.node->parent->depth);
    return {place.node->parent, 0, 0};
  }

  std::vector<const Node*> entered_;
  std::vector<const Node*> ends_;
  size_t highest_return_ = SIZE_MAX;
  size_t steps_ = 0;
};

void ReadingTree::add(const RouteGroup& group) {
  Node* node = root_.get();
  for (std::string_view prefix = group.path(); !prefix.empty();) {
    const std::wstring name = fold_segment(without_parameters(take_segment(prefix))).name;
    if (name.empty()) continue;
    auto& child = node->children[name];
    if (!child) child = std::make_unique<Node>(Node{.parent = node, .depth = node->depth + 1});
    node = child.get();
  }
  node->groups.push_back(&group);
}

ReadingTree::Coverage ReadingTree::search(std::string_view method, std::string_view mount,
                                          std::string_view path, const Filter& filter,
                                          std::vector<const RouteGroup*>& found) const {
  const Walk walk(*root_, mount, path);
  if (walk.gave_up()) return Coverage::kTooComplex;

  const auto for_each_reached = [&](const auto& visit) {
    for (const Node* node : walk.entered()) {
      for (const RouteGroup* group : node->groups) {
        const auto passes = [&](const config::Route* route) { return filter(*route); };
        if ((!group->is_exact() || walk.ends_at(*node)) &&
            std::ranges::any_of(group->concerned_with(method), passes))
          visit(*group, Rank{node->depth, group->is_exact()});
      }
    }
  };

  // No reading escapes a path or prefix that is spelt plainly and never climbed out of, so wider ones are
  // ruled out.
  const std::string whole_path = std::string(mount).append(path);
  std::optional<Rank> certain;
  for_each_reached([&](const RouteGroup& group, Rank rank) {
    const auto rest = after_plain_prefix(whole_path, group.path());
    if (rest && (!rank.exact || rest->empty()) && rank.depth <= walk.highest_return())
      certain = std::max(certain.value_or(rank), rank);
  });
  for_each_reached([&](const RouteGroup& group, Rank rank) {
    if (rank >= certain.value_or(rank)) found.push_back(&group);
  });
  return certain ? Coverage::kComplete : Coverage::kPartial;
}

}  // namespace twostep::request
