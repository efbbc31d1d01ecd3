// Groups the positions of an array by its values.
#pragma once

#include "cuda/launch.cuh"

namespace recproof {

// For int32 and int64 keys in [0, limit). Other keys make no bad access, but land in no particular group.
template <class Key>
Grouping group_by(Context& context, const Key* keys, int64_t count, int64_t limit);

}  // namespace recproof
