#pragma once

#include <filesystem>

namespace perceptile {

/// An `flock`, which ends with this object or its process. It is on a regular file that is open
/// for writing, because NFS passes no other exclusive lock to its server.
class FileLock {
 public:
  /// Makes the file if need be, and does not lock it yet.
  explicit FileLock(std::filesystem::path file);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

  /// False if another holds it. On a file system without locks it is true, as work must go on there too.
  [[nodiscard]] bool try_lock() const;
  /// Likewise, for a lock that others may share.
  [[nodiscard]] bool try_lock_shared() const;
  void lock() const;
  /// Deletes the file and lets go, for a folder that is to be left empty.
  void remove();

 private:
  std::filesystem::path file_;
  int descriptor_;
};

/// Holds a folder through the file `.lock` in it. Throws an Error if another process or object does.
class FolderLock : private FileLock {
 public:
  static constexpr const char* file_name = ".lock";

  explicit FolderLock(const std::filesystem::path& folder);

  using FileLock::remove;
};

}  // namespace perceptile
