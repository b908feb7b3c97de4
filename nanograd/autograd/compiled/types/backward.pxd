cimport cython
from arrays cimport ndarray

from nanograd.autograd.compiled.shortcuts cimport number
from nanograd.autograd.graph.pruning cimport prune
from nanograd.autograd.op cimport OpFields
from nanograd.autograd.tensor cimport TensorFields, is_tracked, snapshot, unwrap, wrap
from nanograd.autograd.walk cimport add, ops_behind


@cython.locals(op=OpFields, root=TensorFields, ops=list, grads=dict, kept=dict, i=Py_ssize_t)
cpdef dict walk(roots, seeds, targets=*, retain_graph=*)


@cython.locals(i=Py_ssize_t)
cpdef _differentiate(roots, gradients, targets, retain_graph, create_graph, stored)


@cython.locals(array=ndarray)
cpdef _seed(root, gradient, create_graph)
