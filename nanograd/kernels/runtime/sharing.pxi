# The part of shared.pyx that deals tasks out to threads.
#
# Each thread has a run of the tasks, the same in every kernel, so it finds its rows in its own
# cache. But cores differ in speed: some are built slower, and some are shared. So a thread takes
# only half of what is left of a run at a time, and when its own is done it helps with the others.

cdef extern from * nogil:
    """
    #ifdef _MSC_VER
    #include <intrin.h>
    #define fetch_and_add(p, n) _InterlockedExchangeAdd64(p, n)
    #else
    #define fetch_and_add(p, n) __atomic_fetch_add(p, n, __ATOMIC_RELAXED)
    #endif
    """
    Py_ssize_t fetch_and_add(Py_ssize_t* p, Py_ssize_t n)  # as one step; returns the old value

cdef extern from "Python.h":
    ctypedef struct PyThreadState
    PyThreadState* PyEval_SaveThread()
    void PyEval_RestoreThread(PyThreadState* thread)

cdef enum:
    MOST_THREADS = 256

cdef struct Run:
    Py_ssize_t next, end, fewest
    char[104] apart  # or a core that wrote to one run would take its neighbour's cache line


cdef void work_on(Run* run, Task task, void* job, int thread) noexcept nogil:
    cdef Py_ssize_t count, first = fetch_and_add(&run.next, 0)
    while first < run.end:
        count = max((run.end - first + 1) // 2, run.fewest)
        first = fetch_and_add(&run.next, count)
        if first < run.end:
            task(job, first, min(first + count, run.end), thread)
            first = fetch_and_add(&run.next, 0)


cdef void deal(Task task, void* job, Py_ssize_t count, int threads) noexcept nogil:
    cdef Run[MOST_THREADS] runs
    cdef int t, other
    for t in range(threads):
        runs[t].next, runs[t].end = count * t // threads, count * (t + 1) // threads
        runs[t].fewest = count // (16 * threads)
    for t in prange(threads, num_threads=threads, schedule="static"):
        for other in range(threads):
            work_on(&runs[(t + other) % threads], task, job, t)


cdef void share_out(Task task, void* job, Py_ssize_t count, int threads) noexcept nogil:
    if threads > 1 and count > 1:
        deal(task, job, count, min(threads, <int>MOST_THREADS))
    elif count > 0:
        task(job, 0, count, 0)


cdef void* release_gil(double work) noexcept:
    return NULL if work < WORK_WORTH_THE_GIL else <void*>PyEval_SaveThread()


cdef void retake_gil(void* python) noexcept:
    if python:
        PyEval_RestoreThread(<PyThreadState*>python)


cdef void run_tasks(Task task, void* job, Py_ssize_t count, double work) noexcept:
    cdef void* python = release_gil(work)
    share_out(task, job, count, threads_for(work))
    retake_gil(python)
