# Memory. A training step asks for the same sizes as the step before. The C library hands large
# freed blocks back to the system, and touching fresh pages costs more than most kernels do, so
# we keep the blocks. NumPy takes its own arrays from here too while it works for an op. It calls
# these functions with the GIL held, except to resize.

cdef extern from *:
    """
    #ifdef __SANITIZE_ADDRESS__
    #define SANITIZING 1  /* the pool would hide from it where an array ends */
    #else
    #define SANITIZING 0
    #endif
    #ifdef __linux__
    #include <sys/mman.h>
    #define ask_for_huge_pages(p, size) madvise((void *)((size_t)(p) & -4096), size, MADV_HUGEPAGE)
    #else
    #define ask_for_huge_pages(p, size) ((void)0)
    #endif
    /* The array now owns its data, and will free it through this handler. */
    #define give_to_array(a, handler) ( \\
        PyArray_ENABLEFLAGS((PyArrayObject *)(a), NPY_ARRAY_OWNDATA), \\
        ((PyArrayObject_fields *)(a))->mem_handler = Py_NewRef(handler))
    """
    bint SANITIZING
    void give_to_array(object array, object handler)
    void ask_for_huge_pages(void* p, size_t size)

cdef extern from "numpy/arrayobject.h":
    ctypedef struct PyDataMemAllocator:
        void* (*malloc)(void*, size_t) noexcept
        void* (*calloc)(void*, size_t, size_t) noexcept
        void* (*realloc)(void*, void*, size_t) noexcept
        void (*free)(void*, void*, size_t) noexcept

    object PyDataMem_SetHandler(object handler)

    ctypedef struct PyDataMem_Handler:
        char name[127]
        unsigned char version
        PyDataMemAllocator allocator

cdef enum:
    ALIGNMENT = 64  # a cache line
    SMALLEST_POOLED = 1024
    HUGE_BLOCK = 4 * 1024 * 1024
    MOST_IDLE_BLOCKS = 256
    MOST_IDLE_BYTES = 256 * 1024 * 1024

cdef struct Header:  # lies just before a block's data
    void* allocation
    size_t capacity

cdef Header* idle[MOST_IDLE_BLOCKS]  # oldest first
cdef int idle_blocks = 0
cdef size_t idle_bytes = 0


cdef Header* remove_idle(int i) noexcept:
    global idle_blocks, idle_bytes
    cdef Header* header = idle[i]
    idle_blocks -= 1
    idle_bytes -= header.capacity
    memmove(&idle[i], &idle[i] + 1, (idle_blocks - i) * sizeof(Header*))
    return header


cdef void* take_block(void* context, size_t size) noexcept:
    return find_block(size, False)


cdef void* take_zeroed_block(void* context, size_t count, size_t size) noexcept:
    return find_block(count * size, True)


cdef void* find_block(size_t size, bint zeroed) noexcept:
    cdef int i
    for i in reversed(range(idle_blocks if size >= SMALLEST_POOLED else 0)):
        if size <= idle[i].capacity <= size + size // 4:  # the newest is likeliest to be in cache
            return memset(remove_idle(i) + 1, 0, size if zeroed else 0)
    cdef size_t whole = size + sizeof(Header) + ALIGNMENT
    cdef char* allocation
    while True:  # calloc leaves fresh pages untouched, so that zeros which stay zeros are free
        allocation = <char*>(calloc(whole, 1) if zeroed else malloc(whole))
        if allocation != NULL or not idle_blocks:
            break
        free(remove_idle(0).allocation)
    if allocation == NULL:
        return NULL
    if size >= HUGE_BLOCK:  # one page fault in place of 512, for blocks too large to keep
        ask_for_huge_pages(allocation, size)
    cdef char* data = allocation + sizeof(Header)
    data += ALIGNMENT - <size_t>data % ALIGNMENT
    (<Header*>data - 1)[0] = Header(allocation, size)
    return data


cdef void return_block(void* context, void* data, size_t size) noexcept:
    global idle_blocks, idle_bytes
    if data == NULL:
        return
    if (<Header*>data - 1).capacity < SMALLEST_POOLED:
        free((<Header*>data - 1).allocation)
        return
    if idle_blocks == MOST_IDLE_BLOCKS:
        free(remove_idle(0).allocation)
    idle[idle_blocks] = <Header*>data - 1
    idle_bytes += idle[idle_blocks].capacity
    idle_blocks += 1
    while idle_bytes > MOST_IDLE_BYTES:
        free(remove_idle(0).allocation)


cdef void* resize_block(void* context, void* old, size_t size) noexcept with gil:
    cdef void* data = take_block(context, size)
    if data != NULL and old != NULL:
        memcpy(data, old, min(size, (<Header*>old - 1).capacity))
        return_block(context, old, 0)
    return data


cdef PyDataMem_Handler handler
memcpy(handler.name, b"nanograd", 9)
handler.version = 1
handler.allocator.malloc = take_block
handler.allocator.calloc = take_zeroed_block
handler.allocator.realloc = resize_block
handler.allocator.free = return_block
cdef object pool = PyCapsule_New(&handler, "mem_handler", NULL)


def share_pool_with_numpy():
    """Make NumPy take its arrays from the pool, in the present context alone."""
    if not SANITIZING:
        PyDataMem_SetHandler(pool)


def idle_memory():
    """Bytes that are kept for reuse and belong to no array."""
    return idle_bytes


cdef ndarray allocate(int ndim, const npy_intp* shape, int type_number):
    cdef double size = (
        4 if type_number == cnp.NPY_FLOAT32 else cnp.PyArray_DescrFromType(type_number).itemsize
    )
    cdef int i
    for i in range(ndim):
        size *= shape[i]
    if not SMALLEST_POOLED <= size < 1e18 or SANITIZING:  # NumPy explains an impossible size
        return cnp.PyArray_SimpleNew(ndim, <npy_intp*>shape, type_number)
    cdef void* data = take_block(NULL, <size_t>size)
    if data == NULL:
        raise MemoryError(f"Unable to allocate {size:,.0f} bytes for an array.")
    try:
        array = cnp.PyArray_SimpleNewFromData(ndim, <npy_intp*>shape, type_number, data)
    except BaseException:
        return_block(NULL, data, 0)
        raise
    give_to_array(array, pool)
    return array


cdef ndarray empty(tuple shape):
    cdef npy_intp[64] sizes
    cdef int i
    if len(shape) > 64:
        raise ValueError(f"An array has at most 64 dimensions, not {len(shape)}.")
    for i in range(len(shape)):
        sizes[i] = shape[i]
    return allocate(len(shape), sizes, cnp.NPY_FLOAT32)


cdef ndarray zeros(tuple shape):
    cdef ndarray out = empty(shape)
    memset(floats(out), 0, cnp.PyArray_NBYTES(out))
    return out


cdef ndarray empty_like(ndarray x):
    return allocate(x.ndim, x.shape, cnp.NPY_FLOAT32)


cdef ndarray scratch(Py_ssize_t count):
    cdef npy_intp size = count
    return allocate(1, &size, cnp.NPY_FLOAT32)


cdef float* borrow(Py_ssize_t count) except NULL:
    cdef void* space = take_block(NULL, count * sizeof(float))
    if space == NULL:
        raise MemoryError(f"Unable to allocate {count * sizeof(float)} bytes of working space.")
    return <float*>space


cdef void give_back(float* space) noexcept:
    if SANITIZING:
        free((<Header*>space - 1).allocation)
    else:
        return_block(NULL, space, 0)
