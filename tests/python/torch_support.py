import torch
from support import assert_close
from torch.nn import functional

FUNCTIONS = {
    "scaled-tanh": lambda z: 1.7159 * torch.tanh(0.6666 * z),
    "tanh": torch.tanh,
    "relu": functional.relu,
    "silu": functional.silu,
    "gelu": functional.gelu,
    "sigmoid": torch.sigmoid,
}


def in_pytorch(mlp, activation):
    """The same function of the same Parameter, by PyTorch's operations in double."""

    def forward(x):
        x = x.double()
        for layer, (weights, biases) in enumerate(mlp.layers()):
            x = functional.linear(FUNCTIONS[activation](x) if layer else x, weights.double(), biases.double())
        return x

    return forward


def assert_same_gradients(mlp, activation, x, use=lambda f, x: f(x), bound=1e-5):
    x = x.requires_grad_()
    ours, theirs = use(mlp, x), use(in_pytorch(mlp, activation), x)
    assert ours.dtype == x.dtype
    assert_close(ours.detach(), theirs.detach(), bound)
    dy = torch.randn_like(ours)
    expected = torch.autograd.grad(theirs, [x, mlp.weights], dy.double())
    for _ in range(2):
        actual = torch.autograd.grad(ours, [x, mlp.weights], dy, retain_graph=True)
        for got, wanted in zip(actual, expected, strict=True):
            assert_close(got, wanted, bound)
