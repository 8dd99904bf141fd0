#include "util/file_lock.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "perceptile/error.hpp"

namespace perceptile {

// The file outlives the lock. If its holder deleted it, two others could each lock a file of that name.
FileLock::FileLock(std::filesystem::path file)
    : file_(std::move(file)), descriptor_(open(file_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) {
    const std::string cause = std::generic_category().message(errno);
    throw Error(fmt::format("cannot write {}: {}", file_.string(), cause));
  }
}

FileLock::~FileLock() {
  if (descriptor_ >= 0) close(descriptor_);
}

bool FileLock::try_lock() const { return flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK; }

bool FileLock::try_lock_shared() const {
  return flock(descriptor_, LOCK_SH | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

void FileLock::lock() const { flock(descriptor_, LOCK_EX); }

void FileLock::remove() {
  std::filesystem::remove(file_);
  close(std::exchange(descriptor_, -1));  // NFS keeps a deleted file under another name while it is open
}

FolderLock::FolderLock(const std::filesystem::path& folder) : FileLock(folder / file_name) {
  if (!try_lock()) throw Error(fmt::format("{} is in use by another run", folder.string()));
}

}  // namespace perceptile
