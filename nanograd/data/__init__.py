
from nanograd.data.digit import prepare_digit
from nanograd.data.idx import read_idx
from nanograd.data.mnist import load_mnist
from nanograd.data.transistor import Table, load_transistor

__all__ = [
    "Table",
    "load_mnist",
    "load_transistor",
    "prepare_digit",
    "read_idx",
]
