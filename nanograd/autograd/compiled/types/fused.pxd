from arrays cimport ndarray

from nanograd.autograd.graph.layout cimport is_transposed
