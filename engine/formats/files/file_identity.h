// Which file a path stands for, through links, and whether or not it exists yet.
#pragma once

#include <filesystem>
#include <optional>

namespace shapewright {

/// The folder that has the entry `path`: `.` for a bare name.
std::filesystem::path folder_of(const std::filesystem::path& path);

/// The descriptor of this process that `path` names, as `/dev/fd/1` does.
std::optional<int> named_descriptor(const std::filesystem::path& path);

/// Follows symbolic links up to a file, a free name or a descriptor. In a loop of links it gives a link.
std::filesystem::path past_links(std::filesystem::path path);

/// Whether both are one file, or will be once it is written. A terminal or `/dev/null` keeps nothing that
/// could be lost, and so is never the same.
bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b);

/// The entry that writing to `path` replaces. That is the end of its links, unless they lead into a cache,
/// whose files are named for their contents and shared: then it is the link itself.
std::filesystem::path written_entry(const std::filesystem::path& path);

}  // namespace shapewright
