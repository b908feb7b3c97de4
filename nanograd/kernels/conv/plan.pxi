# Sizes, and how the work is cut up. patches.pxi explains bands, packs and slabs.

cdef enum:
    CACHE_FLOATS = 64 * 1024  # what we count on the L2 cache to hold


cdef inline Py_ssize_t even_share(Py_ssize_t count, Py_ssize_t most) noexcept nogil:
    """The size of near-equal parts, of at most `most` each, that make up `count`."""
    return ceil_div(count, ceil_div(count, most))


cdef inline Py_ssize_t staggered(Py_ssize_t count) noexcept nogil:
    """Round floats up to an odd number of cache lines: rows that far apart share no cache set."""
    return (ceil_div(count, 16) | 1) * 16


cdef struct Axis:
    # Output i looks at inputs i * stride + j * dilation - padding, for j in range(window).
    Py_ssize_t inputs, outputs, window, stride, dilation, padding


cdef inline Py_ssize_t reach(Axis axis, Py_ssize_t outputs) noexcept nogil:
    """How many padded inputs that many neighbouring outputs span."""
    return (outputs - 1) * axis.stride + (axis.window - 1) * axis.dilation + 1


ctypedef (Py_ssize_t, Py_ssize_t) Pair
ctypedef (Py_ssize_t, Py_ssize_t, Py_ssize_t, Py_ssize_t) Shape


cdef bint is_sound(Axis a) noexcept:
    cdef double far = a.padding + <double>a.outputs * a.stride + <double>a.window * a.dilation
    return (
        min(a.inputs, a.outputs, a.window, a.stride, a.dilation) >= 1 and a.padding >= 0
        and far + a.inputs < 1e15  # so that no offset overflows
    )


cdef (Axis, Axis) make_axes(
    Pair inputs, Pair outputs, Pair window, Pair stride, Pair dilation, Pair padding
) except *:
    cdef Axis down = Axis(inputs[0], outputs[0], window[0], stride[0], dilation[0], padding[0])
    cdef Axis across = Axis(inputs[1], outputs[1], window[1], stride[1], dilation[1], padding[1])
    if not (is_sound(down) and is_sound(across)):
        raise ValueError(
            f"A window of {window} with stride {stride}, dilation {dilation} and padding "
            f"{padding} cannot turn an image of {inputs} into one of {outputs}."
        )
    return down, across


cdef inline Shape shape_of(ndarray x) noexcept:
    return x.shape[0], x.shape[1], x.shape[2], x.shape[3]


cdef inline Pair sides(Shape shape) noexcept:
    return shape[2], shape[3]


cdef inline bint is_one_row(Axis down) noexcept:
    """Whether to swap the axes: a row lies in memory as a column does, which cuts into bands."""
    return down.inputs == down.outputs == down.window == 1 and down.padding == 0


cdef inline Axis outputs_of(Axis axis) noexcept:
    """The axis of a window that looks at each output alone."""
    return Axis(axis.outputs, axis.outputs, 1, 1, 1, 0)


cdef struct Cut:
    Py_ssize_t images
    Py_ssize_t band   # output rows in a band
    Py_ssize_t bands  # in an image
    Py_ssize_t depth  # packs in a slab
    Py_ssize_t slabs


cdef Cut cut_images(
    Py_ssize_t images, Axis down, Axis across, Py_ssize_t most, Py_ssize_t fewest,
    Py_ssize_t multiple,
) noexcept:
    """Choose slabs of about `fewest` to `most` output pixels, with few idle lanes.

    A band's height is a multiple of `multiple`. Nothing but the shapes decides, so the order of
    every sum is the same for any number of threads.
    """
    cdef Py_ssize_t shared = max(reach(down, 1) // down.stride - 1, 0)  # rows copied twice
    cdef Py_ssize_t tallest = max(most // across.outputs, 2 * shared, multiple)
    cdef Py_ssize_t first = ceil_div(down.outputs, tallest), bands, band, packs
    cdef double cost, best = INFINITY
    cdef Cut cut = Cut(images, 1, 1, 1, 1)
    for bands in range(first, first + LANES):
        band = round_up(ceil_div(down.outputs, bands), multiple)
        packs = ceil_div(images * ceil_div(down.outputs, band), LANES)
        cost = packs * (band + 0.25 * shared + 0.1)
        if cost < best:
            best = cost
            cut = Cut(images, band, ceil_div(down.outputs, band), 1, packs)
    packs = cut.slabs
    cut.slabs = ceil_div(packs, ceil_div(fewest, cut.band * across.outputs))
    cut.depth = ceil_div(packs, cut.slabs)
    return cut


@cython.internal
cdef class Job:
    """Tasks that threads can do in any order, each with a buffer of `room` floats."""

    cdef Py_ssize_t room
    cdef float* buffers

    cdef void do(self, Py_ssize_t task, float* buffer) noexcept nogil:
        pass

    @cython.final
    cdef int run(self, Py_ssize_t tasks, int threads) except -1:
        cdef ndarray buffers = scratch(threads * round_up(self.room, 16))
        self.buffers = floats(buffers)
        with nogil:
            share_out(do_tasks, <void*>self, tasks, threads)
        return 0


cdef void do_tasks(void* job, Py_ssize_t first, Py_ssize_t last, int thread) noexcept nogil:
    cdef Py_ssize_t task
    for task in range(first, last):
        (<Job>job).do(task, (<Job>job).buffers + thread * round_up((<Job>job).room, 16))


cdef Py_ssize_t channel_share(
    Py_ssize_t channels, Py_ssize_t tasks, int threads, Py_ssize_t multiple
) noexcept:
    """Channels for one task: all of them, unless that would leave threads idle."""
    cdef Py_ssize_t parts = 1
    while round_up(tasks * parts, threads) > 1.15 * tasks * parts:
        parts += 1
    return min(round_up(ceil_div(channels, parts), multiple), channels)


# A weight gradient is a sum over slabs. Each chunk of slabs adds into a copy of its own, so threads
# share nothing, and the copies are then added in order.

cdef Py_ssize_t count_chunks(Cut cut, Py_ssize_t weights) noexcept:
    """Enough chunks for many threads, unless the copies would be large."""
    cdef Py_ssize_t chunks = 1
    while chunks < 32 and 2 * chunks <= min(cut.slabs, 8 * CACHE_FLOATS // weights):
        chunks *= 2
    return chunks


cdef ndarray chunks_for(ndarray result, Py_ssize_t chunks):
    return result if chunks == 1 else scratch(chunks * cnp.PyArray_SIZE(result))


cdef void add_chunks(ndarray chunks, ndarray result) noexcept:
    cdef const float* copies = floats(chunks)
    cdef float* to = floats(result)
    cdef Py_ssize_t chunk, i, size = cnp.PyArray_SIZE(result)
    if chunks is not result:
        memcpy(to, copies, size * sizeof(float))
        for chunk in range(1, cnp.PyArray_SIZE(chunks) // size):
            for i in range(size):
                to[i] += copies[chunk * size + i]
