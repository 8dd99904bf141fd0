import copy
import gc

import numpy as np
import pytest
from support import ACTIVATIONS, assert_close, labels_of, reference_scores, rows, small_net

import perceptile

GPU = perceptile.best_device()
if GPU == "cpu":
    pytest.skip("there is no usable GPU", allow_module_level=True)

# bf16 has 8 significant bits, and each of three layers rounds both of its operands.
BOUNDS = {"fp32": 1e-5, "bf16": 3e-2}


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    torch.manual_seed(0)
    gc.collect()  # an earlier test's net must not be freed during a capture
    with torch.cuda.device(GPU):
        yield torch


@pytest.fixture
def cupy():
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Device(int(GPU.removeprefix("cuda:"))):
        yield cupy


def late(torch, tensor):
    """A copy that holds zeros until the current stream has idled for a while."""
    result = torch.zeros_like(tensor)
    torch.cuda.synchronize()
    torch.cuda._sleep(100_000_000)
    return result.copy_(tensor)


@pytest.mark.parametrize("precision", BOUNDS)
def test_numpy_arrays_cross_to_the_gpu(precision):
    net, x = small_net(GPU, precision=precision), rows(33)
    assert_close(net.predict(x), reference_scores(net, x), BOUNDS[precision])
    assert_close(net.predict_fp32(x), reference_scores(net, x))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16", "float64"])
def test_tensors_stay_on_the_gpu(torch, dtype):
    net, wide = small_net(GPU), torch.randn(10, 10, device=GPU).to(getattr(torch, dtype))
    for x in (wide[:, :5], wide[:, ::2], wide[:5].T, wide[:1, 1:6]):
        y = net.predict(x)
        assert y.device == x.device
        assert_close(y.cpu().numpy(), reference_scores(net, x.double().cpu().numpy()))
    assert net.predict(wide[:0, :5]).shape == (0, 3)
    with pytest.raises(perceptile.Error, match="on a GPU"):
        small_net().predict(wide[:, :5])


@pytest.mark.parametrize("given", ["nothing", "stream", "handle"])
def test_pytorchs_side_stream_orders_the_work(torch, given):
    net, side, x = small_net(GPU), torch.cuda.Stream(), torch.randn(5, 64, device=GPU)
    expected = net.predict(x.T)
    with torch.cuda.stream(side):
        delayed = late(torch, x).T
        if given == "nothing":
            y = net.predict(delayed)
    if given != "nothing":
        y = net.predict(delayed, stream=side if given == "stream" else side.cuda_stream)
    side.synchronize()
    assert torch.equal(y, expected)


def test_cupy_arrays_stay_on_the_gpu(cupy):
    net, twin, x = small_net(GPU), small_net(GPU), rows(64)
    for form in (
        cupy.asarray(x),
        cupy.asfortranarray(cupy.asarray(x)),
        cupy.asarray(np.hstack([x, x]))[:, :5],
    ):
        y = net.predict(form)
        assert type(y) is cupy.ndarray
        assert_close(y.get(), reference_scores(net, x))
    net.train(cupy.asarray(x), cupy.asarray(labels_of(x)), 0.01)
    twin.train(x, labels_of(x), 0.01)
    assert net.take_stats().loss == pytest.approx(twin.take_stats().loss)
    assert_close(net.model().parameters, twin.model().parameters)


@pytest.mark.parametrize("given", ["nothing", "stream", "handle"])
def test_cupys_side_stream_orders_the_work(cupy, given):
    net, side, x = small_net(GPU), cupy.cuda.Stream(non_blocking=True), cupy.asarray(rows(64))
    expected, delayed, ballast = net.predict(x).get(), cupy.zeros_like(x), cupy.ones(2**26, np.float32)
    cupy.copyto(delayed, delayed.copy())
    cupy.cuda.Device().synchronize()
    with side:
        for _ in range(200):
            ballast += 1
        cupy.copyto(delayed, x)
        if given == "nothing":
            y = net.predict(delayed)
    if given != "nothing":
        y = net.predict(delayed, stream=side if given == "stream" else side.ptr)
    side.synchronize()
    assert np.array_equal(y.get(), expected)


def test_a_bad_value_on_the_gpu_is_reported_by_take_stats(torch):
    net = small_net(GPU)
    net.train(torch.zeros(8, 5, device=GPU), torch.full((8,), 3, device=GPU), 0.1)
    with pytest.raises(perceptile.Error, match="label"):
        net.take_stats()
    assert np.array_equal(net.model().parameters, small_net().model().parameters)


@pytest.mark.parametrize("precision", BOUNDS)
@pytest.mark.parametrize("own_loss", [False, True])
def test_a_cuda_graph_replays_a_step(torch, precision, own_loss):
    captured, eager = (small_net(GPU, precision=precision) for _ in range(2))
    x, labels = torch.randn(8, 5, device=GPU), torch.arange(8, device=GPU) % 3

    def step(net):
        if own_loss:
            net.backward(net.forward(x) - x[:, :3])
            net.update(0.01)
        else:
            net.train(x, labels, 0.01)
        return net.predict(x)

    step(captured)
    step(eager)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = step(captured)
    for _ in range(3):
        x.normal_()
        graph.replay()
        assert torch.equal(y, step(eager))
    torch.cuda.synchronize()
    assert np.array_equal(captured.model().parameters, eager.model().parameters)


def new_mlp(activation="tanh", precision="fp32"):
    from perceptile.torch import MLP

    return MLP(5, 5, [67, 40], activation, precision).to(GPU)


# In bf16, rounding moves some of ReLU's inputs across its kink, so no bound holds for each row's gradient.
@pytest.mark.parametrize(
    ("activation", "precision"), [(a, p) for a in ACTIVATIONS for p in BOUNDS if (a, p) != ("relu", "bf16")]
)
def test_the_modules_gradients_agree_with_autograd(torch, activation, precision):
    from torch_support import assert_same_gradients

    mlp, x = new_mlp(activation, precision), torch.randn(3, 111, 5, device=GPU)
    assert_same_gradients(mlp, activation, x, bound=BOUNDS[precision])
    assert_same_gradients(mlp, activation, x, lambda f, x: f(x) + f(2 * x[:1]), BOUNDS[precision])


def test_the_module_follows_a_side_stream_and_a_move(torch):
    from torch_support import assert_same_gradients

    mlp = new_mlp()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(2):
            assert_same_gradients(mlp, "tanh", late(torch, torch.randn(64, 5, device=GPU)))
        torch.cuda.synchronize()
    assert_same_gradients(mlp.cpu(), "tanh", torch.randn(64, 5))


def test_the_module_takes_autocast_an_empty_batch_and_an_overflow(torch):
    from torch_support import assert_same_gradients

    mlp = new_mlp(precision="bf16")
    mlp(torch.zeros(0, 5, device=GPU)).sum().backward()
    assert not mlp.weights.grad.any()
    assert mlp(torch.full((4, 5), torch.nan, device=GPU)).isnan().all()
    (mlp(torch.ones(4, 5, device=GPU)) * torch.inf).sum().backward()
    assert not mlp.weights.grad.isfinite().all()
    with torch.autocast("cuda", torch.bfloat16):
        assert_same_gradients(mlp, "tanh", torch.randn(64, 5, device=GPU).bfloat16(), bound=BOUNDS["bf16"])


@pytest.mark.parametrize("precision", BOUNDS)
def test_a_cuda_graph_replays_the_modules_training(torch, precision):
    captured, x = new_mlp(precision=precision), torch.randn(64, 5, device=GPU)
    eager, side, graph = copy.deepcopy(captured), torch.cuda.Stream(), torch.cuda.CUDAGraph()

    def step(mlp):
        (gradient,) = torch.autograd.grad((mlp(x) - x).square().mean(), mlp.weights)
        mlp.weights.data.sub_(0.1 * gradient)

    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        step(captured)
    with torch.cuda.graph(graph, stream=side):
        step(captured)
    step(eager)
    for _ in range(3):
        x.normal_()
        graph.replay()
        step(eager)
    assert torch.equal(captured.weights, eager.weights)
    assert torch.equal(captured(x), eager(x))
