// What the tests can set and see.
#pragma once

#include <set>
#include <string>

namespace emulator {

extern bool reverse;                    // run blocks, warps and lanes from last to first
extern std::string removed_barrier;     // the "file:line" of a __syncthreads() to skip
extern std::set<std::string> barriers;  // those that kernels have reached

}  // namespace emulator
