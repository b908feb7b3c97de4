"""Layers: functions that own parameters."""

from nanograd.layer.activation import ReLU, Sigmoid, Tanh
from nanograd.layer.attention import MultiheadAttention
from nanograd.layer.base import Layer, Parameter
from nanograd.layer.container import Sequential
from nanograd.layer.conv import Conv2d
from nanograd.layer.dense import Dense
from nanograd.layer.embedding import Embedding
from nanograd.layer.functional import value_and_grad
from nanograd.layer.layer_norm import LayerNorm, RMSNorm
from nanograd.layer.pool import MaxPool2d
from nanograd.layer.recurrent import GRU, LSTM, RNN, GRUCell, LSTMCell, RNNCell
from nanograd.layer.shape import Flatten

__all__ = [
    "MultiheadAttention",
    "Embedding",
    "LayerNorm",
    "RMSNorm",
    "GRU",
    "LSTM",
    "RNN",
    "GRUCell",
    "LSTMCell",
    "RNNCell",
    "Conv2d",
    "Dense",
    "Flatten",
    "Layer",
    "MaxPool2d",
    "Parameter",
    "ReLU",
    "Sequential",
    "Sigmoid",
    "Tanh",
    "value_and_grad",
]
