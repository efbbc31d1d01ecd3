// How a kernel hears of Ctrl-C.
#pragma once

namespace recproof {

// On Python's main thread, at most ten times a second, runs the handlers of the signals that have arrived, and throws
// what one of them raises. Otherwise it returns in a few nanoseconds. The bindings define it.
void poll_signals();

}  // namespace recproof
