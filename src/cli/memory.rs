//! Settings for glibc's allocator, which by default gives each chunk's buffers back to the kernel and faults them in
//! again, and keeps a heap for each thread however many cores a node has.

/// Above the largest buffer of a chunk.
const LARGEST_REUSED_BYTES: i32 = 4 << 20;
const KEPT_FREE_BYTES: i32 = 16 << 20;

/// A pod has few threads at work, while `tranche run` may have a partition on each core.
pub(super) fn tune(is_pod: bool) {
    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get());
    let heaps = cores.div_ceil(2).min(if is_pod { 2 } else { 64 }) as i32;
    for (setting, value) in [
        (libc::M_MMAP_THRESHOLD, LARGEST_REUSED_BYTES),
        (libc::M_TRIM_THRESHOLD, KEPT_FREE_BYTES),
        (libc::M_ARENA_MAX, heaps),
    ] {
        // SAFETY: it takes plain numbers, and locks the allocator itself.
        unsafe { libc::mallopt(setting, value) };
    }
}
