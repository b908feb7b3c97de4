# The part of shared.pyx that decides how many threads a kernel gets.
#
# OpenMP's threads wait for each other by spinning. That is the fastest way when each has a core,
# and ruinous when another program has taken one: every kernel then waits out a time slice. So we
# ask the system how long our threads queued for a core, and use fewer while that is high.

cdef extern from * nogil:
    """
    #include <stdio.h>

    /* Nanoseconds that this thread has spent ready to run but without a core, or 0 if unknown. */
    static size_t total_time_queued(void) {
        size_t running, queued = 0;
    #ifdef __linux__
        FILE *file = fopen("/proc/thread-self/schedstat", "r");
        if (file) {
            if (fscanf(file, "%zu %zu", &running, &queued) != 2) queued = 0;
            fclose(file);
        }
    #endif
        return queued;
    }
    """
    size_t total_time_queued()

cdef double WORK_WORTH_SHARING = 500e3  # below it, waking threads and moving data cost more
cdef double WORK_WORTH_THE_GIL = 100e3  # a few microseconds
cdef double REVIEW_EVERY = 0.025, SHORTEST_RETREAT = 0.1, LONGEST_RETREAT = 1.6  # seconds

cdef int thread_count = 1  # as the user set it
cdef int team = 1          # as the machine allows just now
cdef bint adaptive = True, crowded_before = False
cdef double last_review = 0, retreat_until = 0, retreat = SHORTEST_RETREAT
cdef Py_tss_t* queued_before = per_thread_number()


def set_num_threads(int count, bint adapt=True):
    global thread_count, team, adaptive
    thread_count = team = count if HAS_OPENMP else 1
    adaptive = adapt


def get_num_threads():
    return thread_count


def threads_in_use():
    return team


cdef double time_queued() noexcept nogil:
    """Seconds that this thread has waited for a core since it last asked."""
    cdef size_t before = <size_t>PyThread_tss_get(queued_before), queued = total_time_queued()
    PyThread_tss_set(queued_before, <void*>queued)
    return 1e-9 * (queued - before) if before and queued else 0


cdef double cores_missing(double now) noexcept nogil:
    """The average number of our threads that were waiting for a core since the last review."""
    global last_review
    cdef double queued = 0, elapsed = now - last_review
    cdef int _, count = start_team(team)
    for _ in prange(count, num_threads=count, schedule="static"):
        queued += time_queued()
    last_review = now
    return queued / elapsed


cdef void review_team(double now) noexcept nogil:
    global team, crowded_before, retreat, retreat_until
    if team < thread_count and now > retreat_until:
        team = thread_count
        cores_missing(now)  # restart the count
        return
    cdef int missing = <int>ceil(cores_missing(now) - 0.25) if team > 1 else 0
    if missing > 0 and crowded_before:  # twice running, so not a passing interruption
        team = max(1, team - missing)
        retreat_until = now + retreat
        retreat = min(2 * retreat, LONGEST_RETREAT)
    elif missing > 0:
        crowded_before = True
    elif team == thread_count:
        crowded_before, retreat = False, SHORTEST_RETREAT


cdef int threads_for(double work) noexcept nogil:
    # The whole team or one, because OpenMP ends the threads that a smaller team leaves out.
    if work < WORK_WORTH_SHARING or thread_count == 1:
        return 1
    cdef double now = omp_get_wtime()
    if adaptive and now > last_review + REVIEW_EVERY:
        review_team(now)
    return start_team(team)
