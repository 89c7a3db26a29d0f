# What every kernel does alike. A kernel includes this file, because a class cannot be defined in a .pxd.

import numpy as np

from variates cimport bitgen_t, generator_of


cdef class Sweeper:
    """The `Kernel` of q2_dmsel/_models/base.py. A subclass binds its arrays in `__init__`, and writes `_sweep`."""

    cdef list owned  # whatever the pointers point into

    def __cinit__(self):
        self.owned = []

    def warm_up(self, Py_ssize_t sweeps):
        self._run(sweeps, False)

    def advance(self, Py_ssize_t sweeps):
        self._run(sweeps, True)

    cdef _run(self, Py_ssize_t sweeps, bint keep):
        with nogil:
            for _ in range(sweeps):
                self._sweep(keep)

    cdef int _sweep(self, bint keep) except -1 nogil:
        # Make each move once. A sweep that is kept adds to the tallies, and any other adapts the proposals.
        raise NotImplementedError

    cdef bitgen_t* _generator(self, bit_generator) except NULL:
        self.owned.append(bit_generator)
        return generator_of(bit_generator)

    cdef void* _address(self, array, dtype, Py_ssize_t size) except NULL:
        # The moves check no bounds, so this is where an array of the wrong layout must be stopped.
        if array.dtype != dtype or array.size != size or not array.flags.c_contiguous:
            raise ValueError(f"expected {size} contiguous values of {np.dtype(dtype)}, not {array.shape} {array.dtype}")
        self.owned.append(array)
        return <void*> <size_t> array.ctypes.data

    cdef double* _reals(self, array, Py_ssize_t size) except NULL:
        return <double*> self._address(array, np.float64, size)

    cdef float* _singles(self, array, Py_ssize_t size) except NULL:
        return <float*> self._address(array, np.float32, size)

    cdef Py_ssize_t* _indices(self, array, Py_ssize_t size) except NULL:
        return <Py_ssize_t*> self._address(array, np.intp, size)

    cdef signed char* _flags(self, array, Py_ssize_t size) except NULL:
        return <signed char*> self._address(array, np.int8, size)

    cdef double* _scratch(self, Py_ssize_t size) except NULL:
        return self._reals(np.zeros(size), size)
