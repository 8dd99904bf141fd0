import copy
import io
import re

import pytest
from support import ACTIVATIONS, assert_close, reference_scores, run_example, small_net

torch = pytest.importorskip("torch")
from torch_support import assert_same_gradients, in_pytorch  # noqa: E402

from perceptile import Error  # noqa: E402
from perceptile.torch import MLP  # noqa: E402


@pytest.fixture
def mlp():
    torch.manual_seed(0)
    return MLP(5, 5, [19, 12], "tanh")


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16, torch.float64])
def test_a_net_takes_and_gives_tensors(dtype):
    net, wide = small_net(), torch.randn(10, 10).to(dtype)
    for x in (wide[:, :5], wide[:, ::2], wide[:5].T, wide[:1, :5]):
        y = net.predict(x)
        assert type(y) is torch.Tensor
        assert_close(y.numpy(), reference_scores(net, x.double().numpy()))


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("hidden", [[], [19, 12]])
def test_gradients_agree_with_autograd(activation, hidden):
    torch.manual_seed(0)
    assert_same_gradients(MLP(5, 3, hidden, activation), activation, torch.randn(3, 100, 5))


@pytest.mark.parametrize(
    "use",
    [
        lambda f, x: f(f(x)),
        lambda f, x: f(x) * f(x[:1]),
        lambda f, x: f(x).sum(),
        lambda f, x: f(x[0]),
        lambda f, x: f(x).relu_(),
    ],
    ids=["nested", "side by side", "summed", "one vector", "changed in place"],
)
def test_gradients_agree_however_it_is_used(mlp, use):
    assert_same_gradients(mlp, "tanh", torch.randn(9, 5), use)


def test_a_prediction_between_forward_and_backward_does_no_harm(mlp):
    def use(f, x):
        y = f(x)
        with torch.no_grad():
            f(2 * x)
        return y

    assert_same_gradients(mlp, "tanh", torch.randn(9, 5), use)


def test_an_empty_batch_has_a_gradient_of_zero(mlp):
    x = torch.zeros(2, 0, 5, requires_grad=True)
    y = mlp(x)
    y.sum().backward()
    assert y.shape == x.grad.shape == (2, 0, 5) and not mlp.weights.grad.any()


def test_weights_are_never_stale(mlp):
    x, optimizer = torch.randn(9, 5), torch.optim.Adam(mlp.parameters(), 0.1)
    mlp(x).sum().backward()
    changes = [optimizer.step, lambda: mlp.weights.data.mul_(2), mlp.reset_parameters]
    for change in [*changes, lambda: mlp.load_state_dict(MLP(5, 5, [19, 12]).state_dict())]:
        before = mlp(x)
        change()
        with torch.no_grad():
            assert not torch.equal(mlp(x), before)
            assert_close(mlp(x), in_pytorch(mlp, "tanh")(x))


def test_a_copy_has_its_own_weights(mlp):
    x, file = torch.randn(9, 5), io.BytesIO()
    y = mlp(x)
    torch.save(mlp, file)
    copies = [copy.deepcopy(mlp), torch.load(io.BytesIO(file.getvalue()), weights_only=False)]
    mlp.reset_parameters()
    assert all(torch.equal(each(x), y) for each in copies)


def test_it_works_under_autocast_and_in_double(mlp):
    model = torch.nn.Sequential(torch.nn.Linear(4, 5), mlp)
    with torch.autocast("cpu", torch.bfloat16):
        y = model(torch.randn(9, 4))
    y.float().sum().backward()
    assert y.dtype == torch.bfloat16 and all(each.grad.any() for each in model.parameters())
    assert_same_gradients(mlp.to(torch.float64), "tanh", torch.randn(9, 5).double())


def test_a_wrong_input_is_named(mlp):
    with pytest.raises(Error, match=r"takes \[..., 5\], not \[5, 4\]"):
        mlp(torch.zeros(5, 4))
    with pytest.raises(Error, match="is on meta"):
        mlp(torch.zeros(1, 5, device="meta"))


def test_the_example_of_a_larger_model():
    assert float(re.search(r"test accuracy (\S+)", run_example("torch_model.py"))[1]) >= 0.85


def test_a_second_derivative_is_an_error_and_not_zero():
    mlp, x = MLP(4, 1), torch.randn(8, 4, requires_grad=True)
    (slope,) = torch.autograd.grad(mlp(x).sum(), x, create_graph=True)
    with pytest.raises(Error, match="no second derivatives"):
        (mlp(x).sum() + slope.square().sum()).backward()


@pytest.mark.filterwarnings("ignore")
def test_a_trace_computes_anew():
    mlp, x = MLP(4, 2), torch.randn(8, 4)
    with torch.no_grad():
        assert_close(torch.jit.trace(mlp, x, check_trace=False)(2 * x), mlp(2 * x))
