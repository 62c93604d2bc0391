#include "config/include/files.h"

#include <glob.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "base/file.h"
#include "base/text.h"

namespace twostep::config {
namespace {

constexpr size_t kMaxFiles = 10'000;
constexpr size_t kMaxIncludeDepth = 8;
constexpr std::string_view kWildcards = "*?[";

std::string escaped_for_glob(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '\\' || kWildcards.find(c) != std::string_view::npos) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

/// The paths that match, in the order of their bytes whatever the locale. A folder that cannot be listed
/// must not pass for an empty one, or a reload would drop its sites.
Result<std::vector<std::string>> expand_pattern(const std::string& pattern) {
  glob_t found{};
  const auto is_fault = [](const char*, int error) { return error != ENOENT && error != ENOTDIR ? 1 : 0; };
  const int status = ::glob(pattern.c_str(), GLOB_NOSORT, is_fault, &found);
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  ::globfree(&found);
  if (status != 0 && status != GLOB_NOMATCH)
    return fail("cannot list a folder of this pattern; give this user access to it");
  std::ranges::sort(paths);
  return paths;
}

/// `path` as one would reach it from where the name of `includer` holds.
std::string name_beside(const File& includer, const std::filesystem::path& path) {
  const std::filesystem::path relative = path.lexically_relative(includer.folder);
  if (relative.empty() || *relative.begin() == "..") return path;
  return std::filesystem::path(includer.name).parent_path() / relative;
}

}  // namespace

std::vector<const YamlNode*> FileSet::read(File main, const std::string& path, std::string yaml) {
  struct stat status{};
  if (!path.empty()) ::stat(path.c_str(), &status);
  parse(std::move(main), std::move(yaml), {status.st_dev, status.st_ino});

  for (size_t i = 0; i < texts_.size(); ++i) {
    reading_.environment->note_public(texts_[i]);
    reading_.environment->note_public(reading_.files[i].name);
    reading_.environment->note_public(reading_.files[i].folder);
  }
  std::vector<const YamlNode*> roots;
  roots.reserve(documents_.size());
  for (const Document& document : documents_) roots.push_back(document.root());
  return whole_ ? roots : std::vector<const YamlNode*>();
}

void FileSet::parse(File file, std::string yaml, Identity identity) {
  const size_t index = reading_.files.size();
  reading_.files.push_back(std::move(file));
  known_.insert(identity);
  bytes_ += yaml.size();
  const std::string& text = texts_.emplace_back(std::move(yaml));
  const YamlNode* root =
      documents_.emplace_back(text, Document::Setting{index, reading_.errors, *reading_.environment, total_})
          .root();
  if (root == nullptr) {
    whole_ = false;
    return;
  }
  const YamlNode::Entry* entry = root->find("include");
  if (entry == nullptr) return;
  const Value include(reading_, "include", entry->value, entry->key->at);
  open_.push_back(identity);
  for (const Value& item : include.is(YamlNode::Kind::kScalar) ? std::vector{include} : include.items())
    follow(item);
  open_.pop_back();
}

void FileSet::follow(const Value& entry) {
  const auto written = entry.text();
  if (!written) {
    whole_ = false;
    return;
  }
  if (reach_ == Reach::kOwnFolder && written->find('/') != std::string_view::npos)
    return entry.error("this configuration may include only files in its own folder; name one of those");
  const std::string path = entry.resolve(*written);
  const size_t wildcard = written->find_first_of(kWildcards);
  if (wildcard == std::string_view::npos) return add(entry, path, /*matched=*/false);

  // The including file's folder is no pattern, whatever its name.
  const size_t plain = path.size() - (written->size() - wildcard);
  const auto paths = entry.take(expand_pattern(escaped_for_glob(path.substr(0, plain)) + path.substr(plain)));
  if (!paths) {
    whole_ = false;
    return;
  }
  if (paths->empty()) entry.warn("no file matches {}, so it adds nothing", quote(*written));
  reading_.listed_folders.push_back({path.substr(0, path.rfind('/', plain) + 1), entry.at()});
  for (const std::string& match : *paths) add(entry, match, /*matched=*/true);
}

void FileSet::add(const Value& entry, const std::string& path, bool matched) {
  const auto refuse = [&](const std::string& why) {
    entry.error("include: {}", why);
    whole_ = false;
  };
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) {
    return refuse(
        fmt::format("cannot read {}: {}; create it or correct the path, which starts at this file's folder",
                    path, error_text(errno)));
  }
  if (S_ISDIR(status.st_mode) && matched) return;
  if (!S_ISREG(status.st_mode))
    return refuse(fmt::format("{} is not a file; name a file, or a pattern such as sites/*.yaml", path));

  const Identity identity(status.st_dev, status.st_ino);
  if (!matched && std::ranges::count(open_, identity) > 0)
    return refuse(fmt::format("{} would include itself through this line; remove it", path));
  if (known_.contains(identity)) return;
  if (open_.size() > kMaxIncludeDepth)
    return refuse(
        fmt::format("includes are nested more than {} deep; name this file higher up", kMaxIncludeDepth));
  if (known_.size() > kMaxFiles || bytes_ + status.st_size > kMaxFileSize) {
    return refuse(
        fmt::format("the configuration is past the limit of {} included files or {} MiB; make it smaller",
                    kMaxFiles, kMaxFileSize >> 20));
  }
  auto yaml = read_file(path, kMaxFileSize);
  if (!yaml) return refuse(yaml.error() + "; give this user access to it");
  reading_.inputs.push_back({path, entry.at()});
  parse({name_beside(reading_.files[entry.at().file], path), std::filesystem::path(path).parent_path()},
        std::move(*yaml), identity);
}

}  // namespace twostep::config
