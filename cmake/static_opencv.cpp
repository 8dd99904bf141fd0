// Debian's OpenCV archives call two shared libraries: TBB for parallel loops, and GLX for sharing buffers
// with OpenGL. With these definitions the linker needs neither. A picture is worked on at 720 pixels a side,
// where threads would gain little.
#include <opencv2/core/utility.hpp>

namespace cv {

void parallel_for_(const Range& range, const ParallelLoopBody& body, double /*nstripes*/) {
  if (!range.empty()) body(range);
}

int getNumThreads() { return 1; }
int getNumberOfCPUs() { return 1; }
// NOLINTNEXTLINE(readability-identifier-naming)
const char* currentParallelFramework() { return nullptr; }

ParallelLoopBody::~ParallelLoopBody() = default;

}  // namespace cv

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" void* glXGetProcAddressARB(const unsigned char* /*name*/) { return nullptr; }
